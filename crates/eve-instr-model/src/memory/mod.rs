//! What an agent remembers across sessions.
//!
//! A [`MemorySlot`] says who shares a memory, and its [`MemoryProvider`] keeps it. Before each turn
//! the provider recalls [`Record`]s, which stand just ahead of the turn's input.
//!
//! ```
//! use eve_instr_model::{Agent, memory::{FileMemory, MemorySlot}};
//!
//! let profile = MemorySlot::per_caller("profile", FileMemory::default())
//!     .description("Facts and preferences of the caller.");
//! let agent = Agent::builder().memory(profile);
//! ```

mod document;
mod file;
mod provider;
mod scope;

use std::sync::Arc;

pub use self::{
    document::{Document, DocumentBackend},
    file::FileMemory,
    provider::{Capture, Memory, MemoryProvider, Record},
    scope::{MemoryScope, ScopeValue},
};
use crate::{Context, Resolver, ResolverFn, Source};

/// Stands between the name of a slot and the name of one of its tools.
const TOOL_SEPARATOR: &str = "__";

/// One memory of an agent.
#[derive(Clone)]
#[must_use]
#[non_exhaustive]
pub struct MemorySlot {
    /// The slot's name. The slot's tools are offered as `NAME__TOOL`.
    pub name: String,
    /// The name that errors give: the slot's file, or else its name.
    pub source: Source,
    /// Text that precedes the description of each of the slot's tools.
    pub description: Option<String>,
    /// Says, once a turn, whose memory it is. With `None` the slot is off for the turn.
    pub scope: Arc<dyn Resolver<Option<MemoryScope>>>,
    /// Stores and recalls the memory.
    pub provider: Arc<dyn MemoryProvider>,
    /// Whether a changed record is appended, and its earlier versions stay until a summary, which
    /// keeps the cached prefix. By default the earlier version leaves history at once.
    pub keeps_versions: bool,
}

impl MemorySlot {
    /// A slot that is shared by the turns for which `scope` gives the same scope.
    pub fn new(
        name: impl Into<String>,
        scope: impl ResolverFn<Option<MemoryScope>>,
        provider: impl MemoryProvider,
    ) -> Self {
        let name = name.into();
        Self {
            source: name.as_str().into(),
            name,
            description: None,
            scope: Arc::new(scope),
            provider: Arc::new(provider),
            keeps_versions: false,
        }
    }

    /// A slot of which each caller has their own, and a turn with no caller none.
    pub fn per_caller(name: impl Into<String>, provider: impl MemoryProvider) -> Self {
        Self::new(name, async |ctx: Context| Ok(ctx.caller().and_then(MemoryScope::of)), provider)
    }

    /// The name under which the slot called `slot` offers its provider's `tool`.
    pub fn tool_name(slot: &str, tool: &str) -> String {
        format!("{slot}{TOOL_SEPARATOR}{tool}")
    }

    /// Whether `tool` has a name that a tool of some slot could have.
    pub fn could_offer(tool: &str) -> bool {
        tool.contains(TOOL_SEPARATOR)
    }

    /// Whether `tool` has the name of one of the tools of the slot called `slot`.
    pub fn is_tool_of(slot: &str, tool: &str) -> bool {
        tool.strip_prefix(slot).is_some_and(|rest| rest.starts_with(TOOL_SEPARATOR))
    }

    /// Tells the model what the slot is for.
    pub fn description(self, description: impl Into<String>) -> Self {
        Self { description: Some(description.into()), ..self }
    }
}
