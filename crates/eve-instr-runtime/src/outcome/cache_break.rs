//! A change that costs a provider's cache.

use std::{fmt, sync::Arc};

use eve_instr_model::{Scope, Source};
use serde::{Deserialize, Serialize};

/// A change that costs a provider's cache of everything after it.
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
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum BreakCause {
    /// Another model was called.
    Model,
    /// The tools on offer changed.
    Tools,
    /// A resolver chose another model.
    DynamicModel {
        /// Its definition.
        source: Source,
    },
    /// A resolver offered other tools.
    DynamicTools {
        /// Its definition.
        source: Source,
    },
    /// A memory record was moved or removed: its text or its scope changed, or room was needed.
    Memory {
        /// Its slot.
        slot: String,
    },
    /// A deployment changed static system text.
    Deployment {
        /// The definition.
        source: Source,
    },
    /// A resolver returned other system text.
    Source {
        /// The definition.
        source: Source,
        /// When it runs.
        scope: Scope,
    },
    /// A summary replaced older history.
    Compaction,
    /// Old tool results were shortened to make room.
    Shortening,
    /// Instructions that had been removed came back.
    Restoration,
    /// History was cleared.
    Clear,
    /// Input that got no reply was withdrawn, or context was put ahead of it.
    Withdrawal,
    /// In a recorded session, eve changed or moved earlier messages.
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

impl fmt::Display for BreakCause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Model => formatter.write_str("another model"),
            Self::Tools => formatter.write_str("tools"),
            Self::DynamicModel { source } => write!(formatter, "model from {source}"),
            Self::DynamicTools { source } => write!(formatter, "tools from {source}"),
            Self::Memory { slot } => write!(formatter, "memory {slot}"),
            Self::Deployment { source } => write!(formatter, "deployment of {source}"),
            Self::Source { source, .. } => write!(formatter, "{source}"),
            Self::Compaction => formatter.write_str("compaction"),
            Self::Shortening => formatter.write_str("shortened results"),
            Self::Restoration => formatter.write_str("restored context"),
            Self::Clear => formatter.write_str("clear"),
            Self::Rewrite => formatter.write_str("history rewritten by eve"),
            Self::Withdrawal => formatter.write_str("unanswered input"),
        }
    }
}
