//! What a turn reports while it runs, and when it stops.

use eve_instr_model::{ToolCall, ToolOutput, TurnId};
use serde::Serialize;

/// How a turn stopped, if it did not fail. By then all of it is stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It finished.
    Replied(FinalReply),
    /// It waits, durably, until any process resumes it with answers for these calls.
    Parked(Vec<WaitingCall>),
}

impl Outcome {
    /// The reply's text, unless the turn is parked.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Replied(reply) => Some(&reply.text),
            Self::Parked(_) => None,
        }
    }
}

/// The reply that ended a turn.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FinalReply {
    /// The turn.
    pub turn: TurnId,
    /// Its text.
    pub text: String,
    /// Whether the model stopped at a limit on the reply's length.
    pub truncated: bool,
    /// Whether this is the stored reply to an earlier delivery, of which no text was streamed.
    pub repeated: bool,
}

/// A tool call that keeps a turn parked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct WaitingCall {
    /// The call.
    pub call: ToolCall,
    /// The kind of [`Answer`](crate::Answer) that it needs.
    pub waiting_for: WaitingFor,
}

/// What a parked call needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitingFor {
    /// To be approved or denied.
    Approval,
    /// Its result, from wherever it runs.
    Result,
}

/// What a compaction did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Compaction {
    /// How many messages the summary replaced.
    pub messages: usize,
    /// The prompt's size before.
    pub tokens_before: u64,
    /// The prompt's size after.
    pub tokens_after: u64,
}

/// Progress of a running turn. Only its [`Outcome`] says what is stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TurnEvent {
    /// More of the model's text.
    Text(String),
    /// A tool call is being answered.
    ToolCalled(ToolCall),
    /// A tool call has its result.
    ToolFinished(ToolCall, ToolOutput),
    /// Older history is being summarised.
    Compacting,
    /// A summary replaced older history.
    Compacted(Compaction),
    /// History is unchanged for this reason, and the turn goes on.
    CompactionFailed(String),
}
