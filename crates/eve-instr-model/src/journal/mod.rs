//! What a session's journal records, and how it is written down.
//!
//! These types are the stored format. Whatever a release has written, every later one must read.

mod commit;
mod recorded;
mod recording;
mod seal;

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};

pub use self::{
    commit::{DecodeError, DecodedCommit, FORMAT, decode, encode},
    recorded::{HistoryEdit, RecordedAgent, RecordedFact},
    recording::{RecordedAnswer, RecordedCall, RecordedEvent, RecordedImport, RecordedSession},
    seal::{CommitKey, Revision},
};
use crate::{
    Attachment, CallOptions, Caller, Channel, DeliveryId, Digest, EveRules, JsonText, Message,
    ModelProfile, ModelSelection, Prompt, Scope, SessionId, Source, SystemPart, Timestamp,
    ToolOutput, ToolSpec, TurnId, Usage,
    memory::{MemoryScope, Record},
};

/// One fact about a session. Its state is the fold of these, in order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// The session met another deployment, which drops its memos.
    Deployed(Digest),
    /// The session met a deployment with other rules, which hold from here on.
    Rules(EveRules),
    /// The version of each resolver of the deployment that the session just met, where that is known.
    Versions(BTreeMap<Source, Digest>),
    /// The session started. Its seeds follow.
    SessionStarted {
        /// The first caller.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        initiator: Option<Arc<Caller>>,
        /// The session that it replaced.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        predecessor: Option<SessionId>,
        /// The digest of the key of that session's first commit, which tells it from a later
        /// session with its id. Format 1 has none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        predecessor_mark: Option<Digest>,
        /// The history that it starts from.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        imported: Vec<Message>,
    },
    /// A turn began. Its input joins history, and is pending until the first reply.
    TurnStarted(Arc<TurnStart>),
    /// The latest turn, which had failed after a reply, goes on.
    TurnReopened,
    /// A process that does not hold the session asked for the open turn to be cancelled.
    CancelRequested,
    /// The session is a fork from before another's first turn. It will start with these.
    Inherited {
        /// The session that the original replaced, with the mark of [`Entry::SessionStarted`].
        predecessor: Option<(SessionId, Option<Digest>)>,
        /// The history that the original started from.
        imported: Vec<Message>,
    },
    /// The turn ended. Whatever was still pending is withdrawn.
    TurnEnded(Ending),
    /// An instruction or an announcement joins history, ahead of an input that is pending.
    Context(Message),
    /// A function gave no user text, so its next is appended whatever it says.
    Untracked(Source),
    /// A definition's memos changed.
    Memos {
        /// The definition that owns the memos.
        source: Source,
        /// Which of its resolvers.
        scope: Scope,
        /// The new memo results, by key.
        saved: BTreeMap<Digest, JsonText>,
        /// Keys that are forgotten.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        dropped: Vec<Digest>,
    },
    /// The system text changed to these parts.
    System(Vec<SystemEdit>),
    /// The tools on offer changed.
    Tools(Arc<[ToolSpec]>),
    /// The model, or its parameters, changed.
    Model(Arc<ModelProfile>),
    /// The options of ordinary calls changed.
    Options(Box<CallOptions>),
    /// A model is about to be called.
    Call {
        /// The time of the call.
        at: Timestamp,
        /// The digest of the prompt, against which a rebuilt one is checked.
        prompt: Digest,
        /// The limit on the reply, if the window left less than was asked for.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reply_limit: Option<u64>,
        /// The context window that applied to an ordinary call. Format 1 has none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        window: Option<u64>,
        /// Set for a summary call.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        summary: Option<Box<SummaryCall>>,
    },
    /// The latest call, an ordinary one, was answered.
    Replied {
        /// The reply.
        message: Message,
        /// The tokens that the provider counted.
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
    /// The tokens that the provider counted for the latest call, which failed.
    Wasted(Usage),
    /// The provider refused a prompt of about this many tokens as too long.
    Overflowed(u64),
    /// The server showed that its window is smaller than the session took it to be.
    WindowLowered(LoweredWindow),
    /// A window was stated since, and counts instead.
    WindowReset,
    /// System text and tools came to leave next to no room, which was reported, or ceased to.
    Crowded(bool),
    /// One of the latest reply's tool calls moved on.
    Tool {
        /// The call's id.
        call: String,
        /// The step that the tool call has reached.
        progress: ToolProgress,
    },
    /// From now on, only a part of these tool results is shown.
    Shortened(Vec<Shortening>),
    /// A summary took the place of the oldest messages.
    Compacted {
        /// The number of messages that the summary replaced.
        replaced: usize,
        /// The summary.
        summary: Message,
        /// The indexes of those among them that stay, and follow the summary.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        kept: Vec<usize>,
        /// In format 1, whether pinned context came back at once.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        restore: bool,
    },
    /// The history was emptied.
    Cleared {
        /// In format 1, whether pinned context came back at once.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        restore: bool,
    },
    /// The pinned context that a clear or a summary had removed came back, ahead of history.
    Restored,
    /// These values of the session's state changed.
    StateChanged(BTreeMap<String, JsonText>),
    /// The same, with the JSON of each value given as pieces, some of which its last JSON had.
    StateEdited(BTreeMap<String, Vec<TextEdit>>),
    /// A definition gave these tools for the session. They hold until the next deployment.
    SessionTools {
        /// The definition that gave the tools.
        source: Source,
        /// The tools.
        specs: Arc<[ToolSpec]>,
        /// The state that it began with, from which another process makes the same tools.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        values: Arc<BTreeMap<String, JsonText>>,
    },
    /// The tools that the model must search for changed.
    DeferredTools(Arc<[ToolSpec]>),
    /// A resolver of the dynamic model gave another answer.
    ModelSelected {
        /// The definition of the dynamic model.
        source: Source,
        /// Which of its resolvers.
        scope: Scope,
        /// The model, if it gave one.
        selection: Option<ModelSelection>,
    },
    /// A memory slot has another scope, or none. Its records leave history.
    MemoryScoped {
        /// The memory slot's name.
        slot: String,
        /// The slot's new scope, if it has one.
        scope: Option<MemoryScope>,
    },
    /// A memory slot recalled records for the open turn.
    Recalled {
        /// The memory slot's name.
        slot: String,
        /// Those that join history, each in place of any with its id. An empty one only removes.
        changed: Vec<Record>,
        /// The ids of those that were in history already.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        unchanged: Vec<String>,
        /// Whether the earlier versions of the changed records stay in history.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        keeps_versions: bool,
    },
    /// The records at these indexes left history, to make room.
    Forgotten(Vec<usize>),
    /// The session has used what the agent allows, and the turn waits for a person.
    LimitReached,
    /// This person let the session go on.
    LimitLifted(Caller),
    /// The agent's memory has had its chance to capture the turn that completed last.
    Captured,
    /// A fact about a session that ran on eve.
    Recorded(RecordedFact),
}

/// What a turn began with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnStart {
    /// The turn's id.
    pub id: TurnId,
    /// The id that its sender gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivery: Option<DeliveryId>,
    /// The caller who sent the input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<Arc<Caller>>,
    /// The channel by which the input arrived.
    #[serde(default, skip_serializing_if = "Channel::is_unknown")]
    pub channel: Channel,
    /// The text of the input.
    pub input: Arc<str>,
    /// The images and PDFs that came with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// The options that it set for its calls.
    #[serde(default, skip_serializing_if = "CallOptions::is_empty")]
    pub options: CallOptions,
    /// The id of the model that it brought in place of the runtime's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_model: Option<String>,
    /// Whether it came with secrets or headers, which are not stored. Formats 1 and 2 do not say.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub had_credentials: bool,
}

impl TurnStart {
    /// A turn that has nothing but its input.
    pub fn new(id: TurnId, input: Arc<str>) -> Self {
        Self {
            id,
            delivery: None,
            caller: None,
            channel: Channel::default(),
            input,
            attachments: Vec::new(),
            options: CallOptions::default(),
            own_model: None,
            had_credentials: false,
        }
    }
}

/// A window that was learned from a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoweredWindow {
    /// The size of the context window.
    pub tokens: u64,
    /// The window that an option or the agent stated at the time.
    pub stated: Option<u64>,
}

/// What is shown of one tool result: its start, a notice, and its end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shortening {
    /// The result's index in history.
    pub message: usize,
    /// The bytes of the whole result that are left out.
    pub omitted: Range<usize>,
    /// What stands in their place.
    pub notice: String,
    /// Whether its images and PDFs are left out too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub drops_attachments: bool,
}

/// How a turn ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The turn ended with a reply.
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

/// One piece of a new text. It is stored as `[start, end]` or as a string.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum TextEdit {
    /// The bytes of the old text from the first offset up to the second.
    Keep(usize, usize),
    /// New text.
    Add(String),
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
    /// The options that it was made with.
    #[serde(default, skip_serializing_if = "CallOptions::is_empty")]
    pub options: CallOptions,
    /// The whole prompt, if eve made the call. It cannot then be rebuilt from history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded: Option<Prompt>,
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
        /// True for an approval, false for a denial.
        approved: bool,
        /// The caller who approved or denied the call.
        by: Caller,
        /// Their reason for a denial, if they gave one.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        note: String,
    },
    /// It is about to run.
    Started,
    /// It runs elsewhere, and waits for its result.
    Delegated,
    /// It has its result.
    Finished(ToolOutput),
}
