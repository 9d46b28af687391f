//! What an agent remembers across sessions.
//!
//! A [`MemorySlot`] says who shares a memory, and its [`MemoryProvider`] stores the memory. Before each turn
//! the provider recalls [`Record`]s, which are placed just before the turn's input.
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
use crate::{AgentError, Context, Resolver, ResolverFn, Source};

/// Separates the slot's name from the tool's name, as in `profile__save_memory`.
const TOOL_SEPARATOR: &str = "__";

/// One memory of an agent.
#[derive(Clone)]
#[must_use]
#[non_exhaustive]
pub struct MemorySlot {
    /// The slot's name. The slot's tools are offered as `NAME__TOOL`.
    pub name: String,
    /// The name used in error messages: the slot's file, or else the slot's name.
    pub source: Source,
    /// Text that precedes the description of each of the slot's tools.
    pub description: Option<String>,
    /// Resolves, once a turn, whose memory to use. `None` disables the slot for the turn.
    pub scope: Arc<dyn Resolver<Option<MemoryScope>>>,
    /// Stores and recalls the memory.
    pub provider: Arc<dyn MemoryProvider>,
    /// Whether a changed record's earlier versions stay in history until a summary, which preserves the
    /// provider's prompt cache. By default the earlier version is removed at once.
    pub keeps_versions: bool,
}

impl MemorySlot {
    /// Creates a slot. Turns for which `scope` returns the same value share one memory.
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

    /// A slot with a separate memory for each caller. A turn with no caller has no memory.
    pub fn per_caller(name: impl Into<String>, provider: impl MemoryProvider) -> Self {
        Self::new(name, async |ctx: Context| Ok(ctx.caller().and_then(MemoryScope::of)), provider)
    }

    /// The name under which the slot called `slot` offers its provider's `tool`.
    pub fn tool_name(slot: &str, tool: &str) -> String {
        format!("{slot}{TOOL_SEPARATOR}{tool}")
    }

    /// Refuses a name that no slot may have, or under which the slot could not offer `tool`.
    pub fn check_name(slot: &str, tool: Option<&str>) -> Result<(), AgentError> {
        AgentError::check_name("memory slot", slot)?;
        let checked =
            tool.map_or(Ok(()), |it| AgentError::check_name("tool", &Self::tool_name(slot, it)));
        checked.map_err(|_| AgentError::SlotTools(Self::tool_name(slot, "…")))
    }

    /// Whether the name `tool` has the form of a slot's tool name, `NAME__TOOL`.
    pub fn could_offer(tool: &str) -> bool {
        tool.contains(TOOL_SEPARATOR)
    }

    /// Whether the name `tool` starts with the tool prefix of the slot called `slot`.
    pub fn is_tool_of(slot: &str, tool: &str) -> bool {
        tool.strip_prefix(slot).is_some_and(|rest| rest.starts_with(TOOL_SEPARATOR))
    }

    /// Tells the model what the slot is for.
    pub fn description(self, description: impl Into<String>) -> Self {
        Self { description: Some(description.into()), ..self }
    }
}
