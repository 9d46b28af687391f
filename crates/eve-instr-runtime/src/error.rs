//! Why a session did not do what was asked.

use eve_instr_model::{
    BoxError, DeliveryId, SessionId, Source,
    journal::DecodeError,
    limits::{ATTRIBUTE_DEPTH, IMPORT_BYTES, INPUT_BYTES},
};
use eve_instr_store::StoreError;

use crate::{ModelError, WaitingCall};

/// A failure of one request. None of them ends a session.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A resolver threw, passed its deadline or returned nonsense, and no call was made.
    #[error("`{name}` failed")]
    Resolver {
        /// Its definition.
        name: Source,
        /// What it did.
        #[source]
        cause: BoxError,
    },
    /// The model gave no reply.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// `send` needs a model, and the runtime has none.
    #[error("no model is set; give the runtime one, or step the turn with `Session::begin`")]
    NoModel,
    /// The model kept calling tools. The turn's steps are kept.
    #[error("the turn reached its limit of {0} model calls; send again to go on, or raise it")]
    StepLimit(u32),
    /// The turn was cancelled.
    #[error("the turn was cancelled")]
    Cancelled,
    /// The input has no text.
    #[error("the input is blank; give some text")]
    BlankInput,
    /// The input is over the limit.
    #[error("the input has {0} bytes, over the limit of {INPUT_BYTES}; send less at a time")]
    InputTooLarge(usize),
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
        /// What it waits for.
        calls: Vec<WaitingCall>,
    },
    /// The session has no open turn.
    #[error("session `{0}` has no parked or interrupted turn to resume")]
    NothingToResume(SessionId),
    /// An answer names a call that does not wait for one of its kind. No answer was stored.
    #[error("tool call `{0}` is not waiting for this answer; look at the session again")]
    NotWaiting(String),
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
    /// The target of a fork exists.
    #[error("session `{0}` exists already; fork to a new id")]
    AlreadyExists(SessionId),
    /// The turn to fork after has not ended, or has not happened.
    #[error("turn {turn} has not ended; turns count from 1, and {ended} have")]
    NoSuchTurn {
        /// The turn that was asked for.
        turn: u64,
        /// How many have ended.
        ended: u64,
    },
    /// The call to rebuild has not happened.
    #[error("there is no call {call}; calls count from 1, and the session has made {made}")]
    NoSuchCall {
        /// The call that was asked for.
        call: u64,
        /// How many were made.
        made: u64,
    },
    /// A rebuilt call is not the one that was sent.
    #[error("call {0} does not match its stored digest, so the journal was altered or damaged")]
    ReplayMismatch(u64),
    /// A compaction on request changed nothing.
    #[error("compaction failed, and history is unchanged")]
    Compaction(#[from] CompactionError),
    /// The store failed. A turn that it stopped is left open, as after a crash.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The journal cannot be read, and is left untouched.
    #[error("commit {commit} of session `{session}` cannot be read")]
    Unreadable {
        /// The session.
        session: SessionId,
        /// The commit's number.
        commit: u64,
        /// Why not.
        source: DecodeError,
    },
}

/// Why a compaction changed nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CompactionError {
    /// The runtime has neither a model nor a summariser.
    #[error("nothing can write a summary; give the runtime a model or a summariser")]
    NoSummarizer,
    /// A summary call failed.
    #[error(transparent)]
    Model(ModelError),
    /// The summariser returned no text.
    #[error("the summary was blank")]
    Blank,
    /// The summary would not have made the prompt smaller.
    #[error("the summary was no shorter than what it would replace")]
    NoShorter,
}
