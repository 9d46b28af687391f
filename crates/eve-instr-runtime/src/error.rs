//! The errors of session requests and of compaction.

use std::time::Duration;

use eve_instr_model::{
    BoxError, DeliveryId, SessionId, Source,
    journal::DecodeError,
    limits::{ATTACHMENTS, ATTRIBUTE_DEPTH, IMPORT_BYTES, INPUT_BYTES},
};
use eve_instr_schema::SchemaError;
use eve_instr_store::StoreError;

use crate::{FailedWork, ModelError, PromptTooLarge, WaitingCall};

/// A failure of one request. No failure ends a session.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A resolver or a response policy threw, panicked or returned an invalid value. No call was made.
    #[error("`{name}` failed")]
    Resolver {
        /// The definition that failed.
        name: Source,
        /// The resolver's error.
        #[source]
        cause: BoxError,
    },
    /// A resolver or a response policy timed out. No call was made.
    #[error("`{name}` did not finish within {limit:?}; make it faster, or raise the limit")]
    ResolverTimedOut {
        /// The definition that timed out.
        name: Source,
        /// The timeout.
        limit: Duration,
    },
    /// The prompt cannot be made to fit the context window, and was not sent.
    #[error(transparent)]
    DoesNotFit(PromptTooLarge),
    /// The turn began with a model of its own, and this handle has only the runtime's.
    #[error("this turn began with its own model, `{0}`; resume it through `Session::with_model`")]
    OwnModelMissing(String),
    /// A recovery left a turn open, since it lacks the turn's secrets or headers. Nothing was stored.
    #[error(
        "the open turn of session `{0}` came with secrets or headers; deliver it again with them"
    )]
    CredentialsMissing(SessionId),
    /// The runtime's model source returned an error for this tenant and model. No call was made.
    #[error("{}", unavailable(chosen_by.as_ref(), model))]
    ModelUnavailable {
        /// The definition that chose the model, if it is dynamic.
        chosen_by: Option<Source>,
        /// The model's id.
        model: String,
        /// The model source's error.
        #[source]
        cause: BoxError,
    },
    /// [`Runtime::shutdown`](crate::Runtime::shutdown) has been called. Nothing was stored.
    #[error("the runtime is shutting down, and takes no new work; send it to another")]
    ShuttingDown,
    /// The model gave no reply.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// `send` needs a model, and the runtime has none.
    #[error("no model is set; give the runtime one, or step the turn with `Session::begin`")]
    NoModel,
    /// The model kept calling tools. The turn's steps are kept.
    #[error("the turn reached its limit of {0} model calls; send again to go on, or raise it")]
    StepLimit(u32),
    /// Another agent on this store uses the default namespace of a memory slot. Nothing was recalled.
    #[error(
        "the memory `{slot}` in this store belongs to {}, and this is {}; to share its notes, or if this is \
         that agent under a new name, give the slot `namespace: \"{slot}\"`; to keep the notes apart, give it any other namespace",
        describe_agent(claimant.as_deref()),
        describe_agent(agent.as_deref())
    )]
    MemoryClaimed {
        /// The memory slot's name.
        slot: String,
        /// The name of the agent that used the namespace first.
        claimant: Option<String>,
        /// The name of this agent.
        agent: Option<String>,
    },
    /// The turn was cancelled.
    #[error("the turn was cancelled")]
    Cancelled,
    /// The input has no text.
    #[error("the input is blank; give some text")]
    BlankInput,
    /// The input is over the limit.
    #[error("the input has {0} bytes, over the limit of {INPUT_BYTES}; send less at a time")]
    InputTooLarge(usize),
    /// The input has too many images and PDFs.
    #[error("the input has {0} files, over the limit of {ATTACHMENTS}; send fewer at a time")]
    TooManyAttachments(usize),
    /// The schema for the reply is not a JSON Schema.
    #[error("the schema for the reply cannot be used: {0}")]
    InvalidSchema(SchemaError),
    /// A tool's input schema is not a JSON Schema. No call was made.
    #[error("the input schema of tool `{tool}` is invalid: {why}")]
    InvalidToolSchema {
        /// The tool's name.
        tool: String,
        /// What is wrong with the schema.
        why: SchemaError,
    },
    /// A call option has a value that no model accepts.
    #[error("{0}")]
    InvalidOption(&'static str),
    /// The options of a call hold a credential, which the session would store.
    #[error(transparent)]
    SecretInOptions(BoxError),
    /// The conversation to start from is over the limit.
    #[error("the imported history has {0} bytes, over the limit of {IMPORT_BYTES}; import its end")]
    ImportTooLarge(usize),
    /// A caller's attribute, or a channel's metadata, would not be read back as it was written.
    #[error(
        "attribute `{0}` cannot be stored; give plain JSON, nested at most {ATTRIBUTE_DEPTH} deep"
    )]
    UnstorableAttribute(String),
    /// A parked session takes no new delivery.
    #[error("session `{session}` is parked on a tool call; resume it with an answer, or clear it")]
    Parked {
        /// The session.
        session: SessionId,
        /// The tool calls that the parked turn waits for.
        calls: Vec<WaitingCall>,
    },
    /// The session was imported from a recording, or is a fork of such a session.
    #[error(
        "session `{0}` was recorded on eve, so it can be read but not continued; start another session"
    )]
    Recorded(SessionId),
    /// The latest turn is not open, and did not fail after a reply.
    #[error("session `{0}` has no parked, interrupted or failed turn to resume")]
    NothingToResume(SessionId),
    /// The call is not waiting for this kind of answer. No answer was stored.
    #[error("tool call `{0}` is not waiting for this answer; look at the session again")]
    NotWaiting(String),
    /// The tool's response policy does not let this person decide. No answer was stored.
    #[error("`{by}` may not decide on tool call `{call}`, which still waits: {reason}")]
    AnswerRejected {
        /// The call's id.
        call: String,
        /// Who answered.
        by: String,
        /// The response policy's reason for rejecting the answer.
        reason: String,
    },
    /// The call's tool has changed since it was offered to the model. No answer was stored.
    #[error(
        "`{tool}` has changed since call `{call}` was made, so the call still waits; \
         roll the tool back, deny the call, or accept the change"
    )]
    ToolChanged {
        /// The call's id.
        call: String,
        /// The tool's name.
        tool: String,
    },
    /// The approved call cannot run on this deployment. No answer was stored.
    #[error(
        "call `{call}` of `{tool}` cannot run, since {reason}; it still waits, so restore the tool or deny the call"
    )]
    ToolUnavailable {
        /// The call's id.
        call: String,
        /// The tool's name.
        tool: String,
        /// What keeps the call from running.
        reason: String,
    },
    /// The id belongs to a delivery with other text or another caller.
    #[error("delivery `{0}` was first sent with other text or another caller; use a new id")]
    DeliveryMismatch(DeliveryId),
    /// The delivery failed part-way, and the session has moved on.
    #[error("delivery `{0}` failed part-way, and the session has moved on since; use a new id")]
    DeliverySuperseded(DeliveryId),
    /// A predecessor or imported history was given to a session that started without it.
    #[error("session `{0}` has started, so it cannot take a predecessor or history; use a new id")]
    AlreadyStarted(SessionId),
    /// There is no such session for this tenant.
    #[error("there is no session `{0}`")]
    NotFound(SessionId),
    /// The target id of a fork, or of an imported recording, is already in use.
    #[error("session `{0}` exists already; fork to a new id, or import into another tenant")]
    AlreadyExists(SessionId),
    /// The turn to fork after has not ended, or has not happened.
    #[error("turn {turn} has not ended; turns count from 1, and {ended} have")]
    NoSuchTurn {
        /// The turn that was asked for.
        turn: u64,
        /// The number of the session's turns that have ended.
        ended: u64,
    },
    /// The call to rebuild has not happened.
    #[error("there is no call {call}; calls count from 1, and the session has made {made}")]
    NoSuchCall {
        /// The call that was asked for.
        call: u64,
        /// The number of model calls that the session has made.
        made: u64,
    },
    /// A rebuilt call's prompt does not match the digest that was stored when the call was made.
    #[error("call {0} does not match its stored digest, so the journal was altered or damaged")]
    ReplayMismatch(u64),
    /// A requested compaction failed, and changed nothing.
    #[error("{}", FailedWork::Compaction)]
    Compaction(#[from] CompactionError),
    /// The store failed. If this interrupted a turn, the turn stays open, as after a crash.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A commit is changed or missing. Nothing was sent, and the journal is left untouched.
    #[error("session `{session}` is damaged at commit {commit}; {}", what_is_left(*last_whole_turn))]
    Damaged {
        /// The session.
        session: SessionId,
        /// The number of the first commit that is known to be damaged.
        commit: u64,
        /// The last turn before the damage, through which [`fork`](crate::Session::fork) can copy.
        last_whole_turn: Option<u64>,
    },
    /// A later release wrote the journal, which is left untouched.
    #[error("commit {commit} of session `{session}` cannot be read")]
    Unreadable {
        /// The session.
        session: SessionId,
        /// The commit's number.
        commit: u64,
        /// Why the commit could not be decoded.
        source: DecodeError,
    },
}

/// Why a compaction changed nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CompactionError {
    /// The model has neither a client nor a summariser.
    #[error("nothing can write a summary; give the model a client or a summariser")]
    NoSummarizer,
    /// The runtime's model source returned an error for the summariser.
    #[error("the summariser `{model}` cannot be called")]
    SummarizerUnavailable {
        /// The summariser's model id.
        model: String,
        /// The model source's error.
        #[source]
        cause: BoxError,
    },
    /// A memory's provider failed to capture the history that the summary would replace.
    #[error("memory `{slot}` did not capture the history")]
    Capture {
        /// The memory's slot.
        slot: String,
        /// The provider's error.
        #[source]
        cause: BoxError,
    },
    /// A summary call failed.
    #[error(transparent)]
    Model(ModelError),
    /// The summariser stopped at its limit on a reply's length.
    #[error("the summary was cut off at the model's length limit")]
    Truncated,
    /// The summariser returned no text.
    #[error("the summary was blank")]
    Blank,
    /// The summary would not have made the prompt smaller.
    #[error("the summary was no shorter than what it would replace")]
    NoShorter,
}

fn unavailable(chosen_by: Option<&Source>, model: &str) -> String {
    match chosen_by {
        Some(name) => format!("`{name}` chose the model `{model}`, which cannot be called"),
        None => format!("the model `{model}` cannot be called"),
    }
}

fn what_is_left(last_whole_turn: Option<u64>) -> String {
    match last_whole_turn {
        Some(turn) => {
            format!("turn {turn} is the last whole one, so fork it there or restore a backup")
        }
        None => "no turn before that is whole, so restore a backup or delete the session".into(),
    }
}

fn describe_agent(name: Option<&str>) -> String {
    name.map_or("an agent with no name".into(), |name| format!("the agent `{name}`"))
}
