//! The entries of a session's journal, and their serialization.
//!
//! These types are the stored format. Every release must read what any earlier release wrote.

mod commit;
mod recorded;
mod recording;
mod seal;

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};

pub use self::{
    commit::{DecodeError, DecodedCommit, FORMAT, decode, encode},
    recorded::{HistoryEdit, RecordedAgent, RecordedFact},
    recording::{
        RecordedAnswer, RecordedCall, RecordedEvent, RecordedSession, RecordingImportReport,
    },
    seal::{CommitKey, Revision},
};
use crate::{
    Attachment, CallOptions, Caller, Channel, DeliveryId, Digest, EveRules, JsonText, Message,
    ModelProfile, ModelSelection, Prompt, Scope, SessionId, Source, SystemPart, Timestamp,
    ToolOutput, ToolSpec, TurnId, Usage,
    memory::{MemoryScope, Record},
};

/// One fact about a session. The session's state is the fold of its entries, in order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// The session moved to a new deployment, and its memos are dropped.
    Deployed(Digest),
    /// The session moved to a deployment with different rules, which apply from here on.
    Rules(EveRules),
    /// The code digests of the new deployment's resolvers, for the resolvers that have a digest.
    Versions(BTreeMap<Source, Digest>),
    /// The session started. Its seeds (static user-role instructions) follow as separate entries.
    SessionStarted {
        /// The first caller.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        initiator: Option<Arc<Caller>>,
        /// The session that this session replaced.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        predecessor: Option<SessionId>,
        /// The digest of the predecessor's first commit key. It distinguishes the predecessor from a later
        /// session that reuses the id. Absent in format 1.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        predecessor_mark: Option<Digest>,
        /// The messages that the session starts with.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        imported: Vec<Message>,
    },
    /// A turn began. Its input joins history, and is pending until the first reply.
    TurnStarted(Arc<TurnStart>),
    /// The latest turn, which had failed after a reply, resumes.
    TurnReopened,
    /// A process that does not hold the session's lock asked to cancel the open turn.
    CancelRequested,
    /// The session was forked before the original's first turn, and will start with these fields.
    Inherited {
        /// The original's predecessor, with the `predecessor_mark` of [`Entry::SessionStarted`].
        predecessor: Option<(SessionId, Option<Digest>)>,
        /// The history that the original started from.
        imported: Vec<Message>,
        /// The id of the caller who brought that history, so that erasing the caller finds the fork.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        importer: Option<String>,
    },
    /// The turn ended. Messages that were still pending are removed from history.
    TurnEnded(Ending),
    /// An instruction or an announcement joins history, ahead of an input that is pending.
    Context(Message),
    /// A per-call resolver returned no user text, so its next text is appended even if it repeats the last.
    Untracked(Source),
    /// A definition's memos changed.
    Memos {
        /// The definition that owns the memos.
        source: Source,
        /// The scope of the resolver that uses the memos.
        scope: Scope,
        /// The new memo results, by key.
        saved: BTreeMap<Digest, JsonText>,
        /// The keys of the memos that were removed.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        dropped: Vec<Digest>,
    },
    /// The system text changed to these parts.
    System(Vec<SystemEdit>),
    /// The tools on offer changed.
    Tools(Arc<[ToolSpec]>),
    /// The model, or its parameters, changed.
    Model(Arc<ModelProfile>),
    /// The options of ordinary (non-summary) calls changed.
    Options(Box<CallOptions>),
    /// A model is about to be called.
    Call {
        /// The time of the call.
        at: Timestamp,
        /// The digest of the prompt, used to verify a rebuilt prompt.
        prompt: Digest,
        /// The reply's token limit, if it was lowered to fit the context window.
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
        /// Whether the reply stopped at a limit on its length.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        truncated: bool,
    },
    /// The latest call, a summary call, was answered.
    Summarized(Option<Usage>),
    /// The latest call produced no usable reply, for this reason.
    CallFailed(String),
    /// The tokens that the provider counted for the latest call, which failed.
    Wasted(Usage),
    /// The provider refused a prompt of about this many tokens as too long. Nothing reads the number,
    /// but it is part of the stored format.
    Overflowed(u64),
    /// The server's context window turned out to be smaller than the session assumed.
    WindowLowered(LoweredWindow),
    /// The configured context window changed, so the window from [`Entry::WindowLowered`] no longer applies.
    WindowReset,
    /// System text and tools now nearly fill the window, with a warning given (`true`), or no longer do.
    Crowded(bool),
    /// One of the latest reply's tool calls advanced a step.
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
        /// The indexes of the summarised messages that are kept, and placed after the summary.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        kept: Vec<usize>,
        /// Format 1 only: whether the effect of [`Entry::Restored`] followed immediately.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        restore: bool,
    },
    /// The history was emptied.
    Cleared {
        /// Format 1 only: whether the effect of [`Entry::Restored`] followed immediately.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        restore: bool,
    },
    /// The pinned user instructions that a clear or a summary removed were put back at the start of history.
    Restored,
    /// These values of the session's state changed.
    StateChanged(BTreeMap<String, JsonText>),
    /// Like [`Entry::StateChanged`], but each value is given as edits of its previous JSON text.
    StateEdited(BTreeMap<String, Vec<TextEdit>>),
    /// A definition returned these tools for the session. They last until the next deployment.
    SessionTools {
        /// The definition that gave the tools.
        source: Source,
        /// The tools.
        specs: Arc<[ToolSpec]>,
        /// The session state that the resolver started with, so another process can recreate the tools.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        values: Arc<BTreeMap<String, JsonText>>,
    },
    /// The tools that the model must search for changed.
    DeferredTools(Arc<[ToolSpec]>),
    /// A resolver of the dynamic model changed its selection.
    ModelSelected {
        /// The definition of the dynamic model.
        source: Source,
        /// The scope of the resolver that ran.
        scope: Scope,
        /// The selected model, if the resolver returned one.
        selection: Option<ModelSelection>,
    },
    /// A memory slot's scope changed or was unset. The slot's records are removed from history.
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
        /// The records to add. Each replaces any record with the same id, and an empty record only removes.
        changed: Vec<Record>,
        /// The ids of the recalled records that were already in history.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        unchanged: Vec<String>,
        /// Whether the earlier versions of the changed records stay in history.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        keeps_versions: bool,
    },
    /// The memory records at these indexes were removed from history, to make room in the window.
    Forgotten(Vec<usize>),
    /// The session reached the agent's usage limit, and the turn waits for approval.
    LimitReached,
    /// This caller approved going past the usage limit.
    LimitLifted(Caller),
    /// Memory capture has been attempted for the last completed turn, and will not run again.
    Captured,
    /// A fact about a session that ran on eve.
    Recorded(RecordedFact),
}

/// What a turn began with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnStart {
    /// The turn's id.
    pub id: TurnId,
    /// The idempotency id that the sender gave the delivery.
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
    /// The images and PDFs that came with the input.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// The options for this turn's model calls.
    #[serde(default, skip_serializing_if = "CallOptions::is_empty")]
    pub options: CallOptions,
    /// The id of the model that the sender supplied in place of the runtime's model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_model: Option<String>,
    /// Whether the turn came with secrets or headers, which are not stored. Absent in formats 1 and 2.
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

/// A context window size that was learned from a server's response.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoweredWindow {
    /// The size of the context window.
    pub tokens: u64,
    /// The window that was configured at the time, by an option or by the agent.
    pub stated: Option<u64>,
}

/// What is shown of one tool result: its start, a notice, and its end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shortening {
    /// The result's index in history.
    pub message: usize,
    /// The bytes of the whole result that are left out.
    pub omitted: Range<usize>,
    /// The text that replaces the omitted bytes.
    pub notice: String,
    /// Whether the result's images and PDFs are left out too.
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
    /// The turn was cancelled.
    Cancelled,
    /// The turn was still open when a later delivery or a clear ended it.
    Closed,
}

/// One part of new system text. Text that was there before is not written again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SystemEdit {
    /// The part at this index in the previous system text.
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
    /// The summary of the transcript before `bytes`.
    pub earlier: Option<String>,
    /// The call's options.
    #[serde(default, skip_serializing_if = "CallOptions::is_empty")]
    pub options: CallOptions,
    /// The whole prompt, if eve made the call, since eve's prompt cannot be rebuilt from history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded: Option<Prompt>,
}

/// A step in the life of a tool call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolProgress {
    /// The call waits for approval.
    Asked {
        /// Whether an approval covers later calls of the tool.
        once: bool,
    },
    /// Someone approved or denied the call.
    Decided {
        /// True for an approval, false for a denial.
        approved: bool,
        /// The caller who approved or denied the call.
        by: Caller,
        /// Their reason for a denial, if they gave one.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        note: String,
    },
    /// The tool is about to run.
    Started,
    /// The embedding program runs the tool, and the call waits for the result.
    Delegated,
    /// The call finished with this result.
    Finished(ToolOutput),
}
