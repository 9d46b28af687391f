//! What a session's journal records, and how it is written down.
//!
//! These types are the stored format. Whatever a release has written, every later one must read.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    Caller, Channel, DeliveryId, Digest, JsonText, Message, ModelProfile, Scope, SessionId, Source,
    SystemPart, Timestamp, ToolOutput, ToolSpec, TurnId, Usage,
};

/// The version of the format that this release writes.
pub const FORMAT: u32 = 1;

/// One fact about a session. Its state is the fold of these, in order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// The session met another deployment, which drops its memos.
    Deployed(Digest),
    /// The session started. Its seeds follow.
    SessionStarted {
        /// The first caller.
        initiator: Option<Arc<Caller>>,
        /// The session that it replaced.
        predecessor: Option<SessionId>,
        /// The history that it starts from.
        imported: Vec<Message>,
    },
    /// A turn began. Its input joins history, and is pending until the first reply.
    TurnStarted(Arc<TurnStart>),
    /// The latest turn, which had failed after a reply, goes on.
    TurnReopened,
    /// The turn ended. Whatever was still pending is withdrawn.
    TurnEnded(Ending),
    /// An instruction or an announcement joins history, ahead of an input that is pending.
    Context(Message),
    /// A function gave no user text, so its next is appended whatever it says.
    Untracked(Source),
    /// A definition's memos changed.
    Memos {
        /// The definition.
        source: Source,
        /// Which of its resolvers.
        scope: Scope,
        /// New results.
        saved: BTreeMap<Digest, JsonText>,
        /// Keys that are forgotten.
        dropped: Vec<Digest>,
    },
    /// The system text changed to these parts.
    System(Vec<SystemEdit>),
    /// The tools on offer changed.
    Tools(Arc<[ToolSpec]>),
    /// The model, or its parameters, changed.
    Model(Arc<ModelProfile>),
    /// A model is about to be called.
    Call {
        /// When.
        at: Timestamp,
        /// The digest of the prompt, against which a rebuilt one is checked.
        prompt: Digest,
        /// Set for a summary call.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        summary: Option<Box<SummaryCall>>,
    },
    /// The latest call, an ordinary one, was answered.
    Replied {
        /// The reply.
        message: Message,
        /// What the provider counted.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        usage: Option<Usage>,
        /// Whether it stopped at a limit on its length.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        truncated: bool,
    },
    /// The latest call, a summary call, was answered.
    Summarized(Option<Usage>),
    /// The latest call gave nothing of use, for this reason.
    CallFailed(String),
    /// The provider refused a prompt as too long, so the model's window is at most this many tokens.
    Overflowed(u64),
    /// One of the latest reply's tool calls moved on.
    Tool {
        /// The call's id.
        call: String,
        /// How.
        progress: ToolProgress,
    },
    /// A summary took the place of the oldest messages.
    Compacted {
        /// How many.
        replaced: usize,
        /// The summary.
        summary: Message,
        /// Whether pinned context came back.
        restore: bool,
    },
    /// The history was emptied.
    Cleared {
        /// Whether pinned context came back.
        restore: bool,
    },
}

/// What a turn began with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnStart {
    /// The turn.
    pub id: TurnId,
    /// The id that its sender gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivery: Option<DeliveryId>,
    /// Who sent it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<Arc<Caller>>,
    /// How it came.
    #[serde(default, skip_serializing_if = "Channel::is_unknown")]
    pub channel: Channel,
    /// What it says.
    pub input: Arc<str>,
}

/// How a turn ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// With a reply.
    Completed,
    /// A resolver or the model failed, or the turn ran out of steps.
    Failed,
    /// It was cancelled.
    Cancelled,
    /// A later delivery or a clear found it open.
    Closed,
}

/// One part of new system text. Text that was there before is not written again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SystemEdit {
    /// The part that had this index.
    Keep(usize),
    /// A new part.
    Add(SystemPart),
}

/// What is needed, beside history, to rebuild a summary call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SummaryCall {
    /// The model that was asked.
    pub model: ModelProfile,
    /// How many of the oldest messages are being summarised.
    pub messages: usize,
    /// The bytes of their transcript that this call covers.
    pub bytes: Range<usize>,
    /// The summary of the bytes before those.
    pub earlier: Option<String>,
}

/// A step in the life of a tool call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolProgress {
    /// It waits for approval.
    Asked {
        /// Whether an approval covers later calls of the tool.
        once: bool,
    },
    /// Someone approved or denied it.
    Decided {
        /// Which.
        approved: bool,
        /// Who.
        by: Caller,
    },
    /// It is about to run.
    Started,
    /// It runs elsewhere, and waits for its result.
    Delegated,
    /// It has its result.
    Finished(ToolOutput),
}

/// Why stored entries cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// A later release wrote them.
    #[error("it has format {0}, and this release reads up to {FORMAT}; upgrade eve-instr")]
    Newer(u32),
    /// They are damaged. The position is given and the text is not, since errors end up in logs.
    #[error("it is damaged at byte {0}; restore the store from a backup")]
    Damaged(usize),
}

#[derive(Serialize, Deserialize)]
struct Envelope<Entries> {
    format: u32,
    entries: Entries,
}

/// Writes the entries of one commit, as JSON.
pub fn encode(entries: &[Entry]) -> Vec<u8> {
    serde_json::to_vec(&Envelope { format: FORMAT, entries }).expect("entries always serialize")
}

/// Reads the entries of one commit.
pub fn decode(bytes: &[u8]) -> Result<Vec<Entry>, DecodeError> {
    match serde_json::from_slice::<Envelope<Vec<Entry>>>(bytes) {
        Ok(Envelope { format: ..=FORMAT, entries }) => Ok(entries),
        Ok(Envelope { format, .. }) => Err(DecodeError::Newer(format)),
        Err(error) => match serde_json::from_slice::<Envelope<serde::de::IgnoredAny>>(bytes) {
            Ok(Envelope { format, .. }) if format > FORMAT => Err(DecodeError::Newer(format)),
            _ => {
                // A tool's schema keeps its author's line breaks.
                let lines = bytes.split_inclusive(|byte| *byte == b'\n');
                let before: usize =
                    lines.take(error.line().saturating_sub(1)).map(<[u8]>::len).sum();
                Err(DecodeError::Damaged(before + error.column()))
            }
        },
    }
}
