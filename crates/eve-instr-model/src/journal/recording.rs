//! A session that ran on eve, before it is made into a journal. These types are not stored.

use std::{collections::BTreeMap, sync::Arc};

use super::{Ending, RecordedAgent};
use crate::{Digest, Message, ModelProfile, Prompt, SessionId, Source, Timestamp, TurnId, Usage};

/// One session in a recording.
#[derive(Debug, Clone, PartialEq)]
pub struct RecordedSession {
    /// eve's id for the session.
    pub id: SessionId,
    /// The agent that the session ran on.
    pub agent: RecordedAgent,
    /// The versions of that agent's resolvers at the time of the import, if its files could be loaded.
    pub resolver_versions: Option<BTreeMap<Source, Digest>>,
    /// What happened, in order.
    pub events: Vec<RecordedEvent>,
}

/// One thing that happened in a recorded session.
#[derive(Debug, Clone, PartialEq)]
pub enum RecordedEvent {
    /// A model was called.
    Call(Box<RecordedCall>),
    /// A turn ended at this time.
    TurnEnded(TurnId, Ending, Timestamp),
}

/// A model call that eve made.
#[derive(Debug, Clone, PartialEq)]
pub struct RecordedCall {
    /// eve's idempotency key. A repeat with the same prompt and answer is the same call.
    pub key: String,
    /// When the call was made.
    pub at: Timestamp,
    /// The call's turn, or `None` for a call that asks for a summary.
    pub turn: Option<TurnId>,
    /// The profile of the model that was called.
    pub model: Arc<ModelProfile>,
    /// The prompt that was sent. The import fills in the turn number of each input message.
    pub prompt: Prompt,
    /// The answer and its time, unless the recording has none.
    pub answer: Option<(RecordedAnswer, Timestamp)>,
}

/// The outcome of a recorded model call.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub enum RecordedAnswer {
    /// The model replied.
    Reply {
        /// The reply.
        message: Message,
        /// The tokens that the provider counted.
        usage: Option<Usage>,
        /// Whether the reply stopped at a limit on its length.
        truncated: bool,
    },
    /// The call failed, for this reason.
    Failure(String),
}

/// What an import of recorded sessions changed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordingImportReport {
    /// The sessions that were created or extended.
    pub sessions: Vec<SessionId>,
    /// How many calls were added.
    pub calls: u64,
    /// How many calls were skipped because their stored session already has later calls.
    pub late_calls: u64,
}
