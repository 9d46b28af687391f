//! What a runtime supplies to resolvers and tools. Agent code reads it through
//! [`Context`](crate::Context); only a runtime, a script engine or a test needs this module.

use std::{
    any::Any,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{
    BoxError, Caller, CancellationToken, Channel, Digest, Hasher, History, ModelProfile,
    SessionEvent, SessionId, Skill, Source, TenantId, Timestamp, TurnId, View,
    memo::{EvaluationMemos, MemoSet},
};
pub use crate::{
    secrets::Secrets,
    state::{StateValues, TurnStateValues},
    without::ExcludedSources,
};

/// One run of a resolver, a tool or a policy. It converts into the code's [`Context`](crate::Context).
pub struct Evaluation {
    /// The parts of the context that stay the same throughout the turn.
    pub facts: Arc<TurnFacts>,
    /// The parts of the context that may change between evaluations.
    pub step: StepFacts,
    /// The call, for a tool and its policies.
    pub call: Option<CallFacts>,
    /// The untyped memos that back [`Context::memo`](crate::Context::memo).
    pub memos: EvaluationMemos,
    pub(crate) source: Source,
    pub(crate) now: Timestamp,
    pub(crate) used_state: Mutex<BTreeSet<String>>,
}

impl Evaluation {
    /// A run of the definition or tool `source`, starting from its `saved` memos.
    pub fn new(
        facts: Arc<TurnFacts>,
        source: Source,
        now: Timestamp,
        step: StepFacts,
        saved: MemoSet,
    ) -> Self {
        let (memos, used_state) = (EvaluationMemos::new(saved), Mutex::default());
        Self { facts, step, call: None, memos, source, now, used_state }
    }

    /// The names of the state values that the code read or set.
    pub fn used_state(&self) -> BTreeSet<String> {
        self.used_state.lock().clone()
    }

    /// The idempotency key for a memo key from [`EvaluationMemos::claim`].
    pub fn idempotency_key(&self, memo: Digest) -> String {
        let TurnFacts { tenant, session, turn, throwaway, .. } = &*self.facts;
        let mut hasher = Hasher::default();
        hasher.field(tenant.as_ref().map_or("", TenantId::as_str));
        hasher.field(session.as_str()).field(self.source.as_str()).field(memo);
        if let Some(call) = &self.call {
            hasher.field(turn.as_str()).field(call.reply.to_le_bytes()).field(&call.id);
        }
        if let Some(nonce) = throwaway {
            hasher.field(nonce.to_le_bytes());
        }
        hasher.finish().to_string()
    }
}

/// The parts of a context that stay the same throughout a turn.
#[derive(Clone)]
pub struct TurnFacts {
    /// The tenant, if the runtime handle has one.
    pub tenant: Option<TenantId>,
    /// The session's id.
    pub session: SessionId,
    /// The caller of the turn that started the session.
    pub initiator: Option<Arc<Caller>>,
    /// The session that this one replaced.
    pub predecessor: Option<SessionId>,
    /// The turn's id.
    pub turn: TurnId,
    /// The turn's input.
    pub input: Arc<str>,
    /// The turn's caller.
    pub caller: Option<Arc<Caller>>,
    /// The channel by which the input arrived.
    pub channel: Channel,
    /// The secrets that came with the turn's delivery or its answers.
    pub secrets: Secrets,
    /// A nonce that a preview mixes into its idempotency keys, so that it does not use up the real keys.
    pub throwaway: Option<u128>,
    /// In-memory values, such as a script engine, that are cached for this session.
    pub slot: Arc<SessionSlot>,
    /// Reads this session and its predecessors.
    pub sessions: Arc<dyn SessionReader>,
    /// Cancelled when the turn is cancelled or ends.
    pub cancellation: CancellationToken,
}

/// Skills by their names.
pub type Skills = Arc<BTreeMap<String, Arc<Skill>>>;

/// The parts of a context that may change from one evaluation to the next.
#[derive(Clone, Default)]
pub struct StepFacts {
    /// The history, without recalled records.
    pub messages: History,
    /// The session's state.
    pub state: TurnStateValues,
    /// The session's usage, and the tool calls and endings of its last two turns.
    pub view: View,
    /// The model that is called.
    pub model: Option<Arc<ModelProfile>>,
    /// The skills that are on offer.
    pub skills: Skills,
}

/// The details of one tool call, for the tool and its policies.
pub struct CallFacts {
    /// The call's id.
    pub id: String,
    /// The number of the reply that made the call, within its session. Call ids alone can repeat.
    pub reply: u64,
    /// Who approved the call, if someone was asked.
    pub approver: Option<Caller>,
    /// The tools that someone has approved in this session.
    pub approved_tools: Arc<BTreeSet<String>>,
    /// Cancelled when the call times out, or when its turn is cancelled or ends.
    pub cancellation: CancellationToken,
}

/// Reads the events of a session and of its predecessors, and refuses every other session.
#[async_trait]
pub trait SessionReader: Send + Sync {
    /// All events of `session`, oldest first.
    async fn events(&self, session: &SessionId) -> Result<Vec<SessionEvent>, BoxError>;

    /// Returns this session's `view`, with each [`UnreadResult`] loaded from the store.
    async fn fill_in(&self, view: View) -> Result<View, BoxError>;
}

/// A placeholder for a large tool result that has not been loaded from the session's journal.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnreadResult {
    /// The digest used to look up the result, since call ids can repeat.
    pub digest: Digest,
    /// How many characters the result's text has.
    pub characters: usize,
}

/// Holds state, such as a script engine, for one session on one agent.
///
/// No other session sees the slot. A runtime may drop the slot between turns.
#[derive(Default)]
pub struct SessionSlot(Mutex<Vec<Arc<dyn Any + Send + Sync>>>);

impl SessionSlot {
    /// The slot's value of type `T`. Calls `create` if there is no such value yet.
    pub fn get_or_init<T: Any + Send + Sync>(&self, create: impl FnOnce() -> T) -> Arc<T> {
        let mut values = self.0.lock();
        values.iter().find_map(|value| value.clone().downcast().ok()).unwrap_or_else(|| {
            let value = Arc::new(create());
            values.push(value.clone());
            value
        })
    }
}

/// Limits concurrent turns, for an agent whose turns each need a scarce resource, such as a script engine.
#[async_trait]
pub trait TurnGate: Send + Sync + 'static {
    /// Waits for a permit. The wait does not count against any resolver's deadline, and the runtime holds the
    /// returned permit until the turn ends or parks.
    async fn admit(&self, slot: &SessionSlot) -> Box<dyn Any + Send + Sync>;
}
