//! The events, usage and warnings that a turn reports while it runs.

use derive_more::Display;
use eve_instr_model::{ToolCall, ToolOutput, Usage};
use serde::{Deserialize, Serialize};

use super::{Compaction, SourceSize};

/// Progress of a running turn. Only its [`Outcome`](super::Outcome) says what is stored.
///
/// No event has an error's causes or a tool's full output. A tool's event holds all that the model is
/// told, such as a skill's text or an error's top message, so choose which of those a user sees.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TurnEvent {
    /// More of the model's text.
    Text(String),
    /// A model call has succeeded or failed, and the provider reported this usage.
    Usage(CallUsage),
    /// A tool call has been reviewed and is being answered. Not sent while the call waits for approval.
    ToolCalled(ToolCall),
    /// A call that was sent as `ToolCalled` has its result. It holds only what the model is told. Not sent for
    /// an [`Answer`](crate::Answer) that the program gave, or for a call whose turn ended first.
    ToolFinished(ToolCall, ToolOutput),
    /// This many tool results were shortened, so the model now sees only part of each.
    Shortened(usize),
    /// Older history is being summarised.
    Compacting,
    /// A summary replaced older history.
    Compacted(Compaction),
    /// A warning for the agent's operator. The turn continues.
    Warning(Warning),
}

/// The token usage of one model call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallUsage {
    /// The model's id.
    pub model: String,
    /// Whether the call asked for a summary.
    pub is_summary: bool,
    /// The provider's count.
    pub usage: Usage,
}

/// A problem that does not stop a turn. It displays as a sentence with advice.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Warning {
    /// The session has a smaller window from now on.
    #[display(
        "{evidence}; this session's context window is now {tokens} tokens, until a clear, another \
         model or another stated window"
    )]
    WindowLowered {
        /// The new window size, in tokens.
        tokens: u64,
        /// The evidence that the window is smaller.
        evidence: Evidence,
    },
    /// System text and tools fill most of the window. Reported once each time that this begins.
    #[display(
        "system text and tools take about {tokens} of the window's {window} tokens, which leaves \
         little room for the conversation; shorten the largest ({})",
        SourceSize::list(largest)
    )]
    Crowded {
        /// The size of the system text and tools, in tokens.
        tokens: u64,
        /// The context window, in tokens.
        window: u64,
        /// The largest sources of system text and tools.
        largest: Vec<SourceSize>,
    },
    /// The reply reached its length limit inside a tool call, which did not run.
    #[display(
        "the reply was cut off at its length limit inside a call of `{tool}`, which did not run; the \
         model is told so"
    )]
    CallCutOff {
        /// The tool's name.
        tool: String,
    },
    /// Memory records from earlier turns took too much of the window, so the oldest were dropped.
    #[display(
        "{records} records that earlier turns recalled were dropped to make room; give records ids, \
         so that each replaces its earlier copy"
    )]
    RecordsDropped {
        /// The number of memory records.
        records: usize,
    },
    /// An automatic compaction failed, and history is unchanged.
    #[display("{}", crate::FailedWork::Compaction)]
    CompactionFailed,
    /// A memory's provider failed to capture a turn, which is complete all the same.
    #[display("{}", crate::FailedWork::Capture { slot: slot.clone() })]
    CaptureFailed {
        /// The memory's slot.
        slot: String,
    },
}

/// How a server showed that its window is smaller.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Evidence {
    /// The server refused a prompt, and stated its limit.
    #[display("the server refused a prompt as too long, and stated its limit")]
    Stated,
    /// The server refused a prompt, and the limit is our guess.
    #[display("the server refused a prompt as too long, and stated no limit")]
    Refused,
    /// The server's token count stopped rising while the prompt grew.
    #[display(
        "the server's count stopped rising while the prompt grew, so it drops input in silence"
    )]
    CountStopped,
}
