//! What a session reports of its turns and calls. It is plain data, which the rules make.

mod cache_break;
mod call_report;
mod event;
mod too_large;

use eve_instr_model::{ToolCall, TurnId, Usage};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub use self::{
    cache_break::{BreakCause, CacheBreak},
    call_report::{CallReport, PastCall, Prefix, Totals},
    event::{CallUsage, Evidence, TurnEvent, Warning},
    too_large::{PromptTooLarge, SourceSize, TooLargeCause},
};

/// How a turn stopped, if it did not fail. By then all of it is stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The turn finished with this reply.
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
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FinalReply {
    /// The id of the turn that replied.
    pub turn: TurnId,
    /// Its text.
    pub text: String,
    /// Whether the model stopped at a limit on the reply's length.
    pub truncated: bool,
    /// Whether this is the stored reply to an earlier delivery, of which no text was streamed.
    pub repeated: bool,
    /// What this request's model calls used, summaries and failed calls too. A turn that parked
    /// before has used more, which [`RunningTurn::metered`](crate::RunningTurn::metered) gave then.
    pub usage: Usage,
}

impl FinalReply {
    /// The text as a value, for a turn that asked for a reply that fits a schema.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(&self.text)
    }
}

/// A tool call that keeps a turn parked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WaitingCall {
    /// The tool call that is waiting.
    pub call: ToolCall,
    /// The kind of [`Answer`](crate::Answer) that it needs.
    pub waiting_for: WaitingFor,
}

/// What a parked call needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitingFor {
    /// To be approved or denied.
    Approval,
    /// Its result, from wherever it runs.
    Result,
}

/// What a compaction did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Compaction {
    /// How many messages the summary replaced.
    pub messages: usize,
    /// The prompt's size before.
    pub tokens_before: u64,
    /// The prompt's size after.
    pub tokens_after: u64,
    /// What its summary calls used.
    pub usage: Usage,
}
