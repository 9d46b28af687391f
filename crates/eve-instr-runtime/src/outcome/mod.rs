//! The plain data types in which a session reports its turns and calls. `rules/` produces them.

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

/// How a turn stopped, if it did not fail. The whole turn is stored before this is returned.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The turn finished with this reply.
    Replied(FinalReply),
    /// The turn is stored and waiting. Any process can resume it with answers for these calls.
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
    /// The reply's text.
    pub text: String,
    /// Whether the model stopped at a limit on the reply's length.
    pub truncated: bool,
    /// Whether this is the stored reply to a repeated delivery. If so, no text was streamed.
    pub repeated: bool,
    /// The usage of this request's model calls, including summaries and failed calls. It excludes usage from
    /// before the turn parked, which [`RunningTurn::metered`](crate::RunningTurn::metered) returned then.
    pub usage: Usage,
}

impl FinalReply {
    /// Parses the text as JSON, for a turn that set a reply schema.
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
    /// An approval or a denial.
    Approval,
    /// The result of the tool, which runs outside the runtime.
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
    /// The token usage of the compaction's summary calls.
    pub usage: Usage,
}
