//! A change to a prompt's prefix that invalidates a provider's prompt cache.

use std::sync::Arc;

use derive_more::Display;
use eve_instr_model::{Scope, Source};
use serde::{Deserialize, Serialize};

/// A prompt change that invalidates the provider's cache from that point on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CacheBreak {
    /// What changed.
    pub cause: BreakCause,
    /// The earlier text, which is empty if there was none.
    pub before: Arc<str>,
    /// The later text, which is empty if there is none.
    pub after: Arc<str>,
}

/// What broke a prefix.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum BreakCause {
    /// Another model was called.
    #[display("another model")]
    Model,
    /// The tools on offer changed.
    #[display("tools")]
    Tools,
    /// A resolver chose another model.
    #[display("model from {source}")]
    DynamicModel {
        /// The definition that chose the model.
        source: Source,
    },
    /// A resolver offered other tools.
    #[display("tools from {source}")]
    DynamicTools {
        /// The definition that offered the tools.
        source: Source,
    },
    /// A memory record was moved or removed: its text or its scope changed, or room was needed.
    #[display("memory {slot}")]
    Memory {
        /// The memory's slot.
        slot: String,
    },
    /// A deployment changed static system text.
    #[display("deployment of {source}")]
    Deployment {
        /// The definition.
        source: Source,
    },
    /// A resolver returned other system text.
    #[display("{source}")]
    Source {
        /// The definition.
        source: Source,
        /// The scope at which the resolver runs.
        scope: Scope,
    },
    /// A summary replaced older history.
    #[display("compaction")]
    Compaction,
    /// Old tool results were shortened to make room.
    #[display("shortened results")]
    Shortening,
    /// Instructions that had been removed came back.
    #[display("restored context")]
    Restoration,
    /// History was cleared.
    #[display("clear")]
    Clear,
    /// Input that got no reply was withdrawn, or context was put ahead of it.
    #[display("unanswered input")]
    Withdrawal,
    /// In a recorded session, eve changed or moved earlier messages.
    #[display("history rewritten by eve")]
    Rewrite,
}

impl BreakCause {
    /// Advice on how to keep the cached prefix.
    pub fn advice(&self) -> &'static str {
        match self {
            Self::Model | Self::DynamicModel { .. } => {
                "Each model has its own cache. Keep one model for a session."
            }
            Self::Tools => "Tools come first in a prompt. Change them rarely, and all at once.",
            Self::DynamicTools { .. } => {
                "Tools come first in a prompt. Offer the same ones throughout a session, or defer those that change."
            }
            Self::Memory { .. } => {
                "History is cached up to the old record. Keep what changes often in a record of its own."
            }
            Self::Deployment { .. } => {
                "An edit to system text costs each session its cache once. Deploy edits together."
            }
            Self::Source { .. } => {
                "Return it with role \"user\", so that a change is appended, or fix it with a memo."
            }
            Self::Compaction => "This happens once a compaction. A larger window makes it rarer.",
            Self::Shortening => {
                "This happens when the window fills. Smaller results make it rarer."
            }
            Self::Restoration => "This happens once, when restoring context is turned on.",
            Self::Clear => "This happens once a clear. Tools and system text stay cached.",
            Self::Rewrite => "eve decides this, as when it shortens old results to make room.",
            Self::Withdrawal => "Only the unanswered end of the prompt is lost. Nothing to change.",
        }
    }
}
