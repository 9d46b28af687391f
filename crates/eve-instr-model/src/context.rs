//! What a resolver or a tool sees of its session.

use std::{fmt, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    BoxError, Caller, CancellationToken, Channel, History, JsonText, ModelProfile, SessionEvent,
    SessionId, Skill, Source, StateError, TenantId, Timestamp, TurnId, View,
    host::Evaluation,
    memo::{self, MemoCall, MemoError},
};

/// One evaluation's view of its session. It is cheap to clone.
#[derive(Clone)]
pub struct Context(Arc<Evaluation>);

impl From<Evaluation> for Context {
    fn from(evaluation: Evaluation) -> Self {
        Self(Arc::new(evaluation))
    }
}

impl Evaluation {
    /// The evaluation that `ctx` wraps.
    pub fn of(ctx: &Context) -> &Self {
        &ctx.0
    }
}

impl Context {
    /// The tenant, if the session belongs to one.
    pub fn tenant(&self) -> Option<&TenantId> {
        self.0.facts.tenant.as_ref()
    }

    /// The session's id.
    pub fn session_id(&self) -> &SessionId {
        &self.0.facts.session
    }

    /// This turn's caller.
    pub fn caller(&self) -> Option<&Caller> {
        self.0.facts.caller.as_deref()
    }

    /// The caller of the turn that started the session.
    pub fn initiator(&self) -> Option<&Caller> {
        self.0.facts.initiator.as_deref()
    }

    /// The session that this one replaced.
    pub fn predecessor(&self) -> Option<&SessionId> {
        self.0.facts.predecessor.as_ref()
    }

    /// The channel by which this turn's input arrived.
    pub fn channel(&self) -> &Channel {
        &self.0.facts.channel
    }

    /// A secret that came with this turn. Secrets are never stored, so a resumed turn has only the secrets
    /// that came with the answer that resumed it.
    pub fn secret(&self, name: &str) -> Option<&str> {
        self.0.facts.secrets.iter().find_map(|(key, value)| (key == name).then_some(value))
    }

    /// This turn's id.
    pub fn turn_id(&self) -> &TurnId {
        &self.0.facts.turn
    }

    /// This turn's input.
    pub fn input(&self) -> &str {
        &self.0.facts.input
    }

    /// The model's id. A dynamic model is chosen before the other resolvers of the same scope run.
    pub fn model_id(&self) -> &str {
        self.0.step.model.as_ref().map_or(ModelProfile::UNNAMED, |model| &model.id)
    }

    /// The definition or tool that is being evaluated.
    pub fn source(&self) -> &Source {
        &self.0.source
    }

    /// The time, which is the same for all resolvers that run together.
    pub fn now(&self) -> Timestamp {
        self.0.now
    }

    /// The history so far, without recalled memory records. It includes the turn's input for per-call
    /// resolvers and tools, but not for session-start and turn-start handlers.
    pub fn messages(&self) -> &History {
        &self.0.step.messages
    }

    /// A token that is cancelled when the turn is cancelled or ends. A tool's token is also cancelled when
    /// the tool times out, and the tool then has one second to clean up.
    pub fn cancellation(&self) -> &CancellationToken {
        self.0.call.as_ref().map_or(&self.0.facts.cancellation, |call| &call.cancellation)
    }

    /// For a tool and its policies, the id of the call.
    pub fn call_id(&self) -> Option<&str> {
        self.0.call.as_ref().map(|call| call.id.as_str())
    }

    /// Who approved the call, if approval was requested. [`caller`](Self::caller) is still the requester.
    pub fn approver(&self) -> Option<&Caller> {
        self.0.call.as_ref()?.approver.as_ref()
    }

    /// For a tool and its policies, the tools that someone has approved in this session.
    pub fn approved_tools(&self) -> impl Iterator<Item = &str> {
        self.0.call.iter().flat_map(|call| call.approved_tools.iter().map(String::as_str))
    }

    /// The last two turns with their tool calls, and the session's token usage.
    pub fn view(&self) -> &View {
        &self.0.step.view
    }

    /// Looks up a skill by name. A tool also finds the dynamic skills that were on offer when it was called.
    pub fn skill(&self, name: &str) -> Option<&Skill> {
        self.0.step.skills.get(name).map(|skill| &**skill)
    }

    /// The raw JSON of a [`StateKey`](crate::StateKey)'s value, if a value is saved.
    pub fn state(&self, name: &str) -> Option<JsonText> {
        let value = self.0.step.state.values().get(name).cloned()?;
        self.0.used_state.lock().insert(name.into());
        Some(value)
    }

    /// Replaces the raw JSON of a [`StateKey`](crate::StateKey)'s value.
    pub fn set_state(&self, name: &str, value: JsonText) -> Result<(), StateError> {
        self.0.step.state.set(name, value)?;
        self.0.used_state.lock().insert(name.into());
        Ok(())
    }

    /// The events of this session or of one of its predecessors. Any other session is an error.
    pub async fn events_of(&self, session: &SessionId) -> Result<Vec<SessionEvent>, BoxError> {
        self.0.facts.sessions.events(session).await
    }

    /// Returns the result that is saved under `key` for this session and definition. If there is no such
    /// result, runs `compute` and saves its result.
    ///
    /// Memos may run concurrently. Nesting them, or using a key twice in one evaluation, is an error. A saved
    /// result that does not decode as `T` is computed again. A tool's memos last for one tool call only.
    pub async fn memo<T, Fut>(
        &self,
        key: impl Serialize,
        compute: impl FnOnce(MemoCall) -> Fut,
    ) -> Result<T, BoxError>
    where
        T: Serialize + DeserializeOwned,
        Fut: Future<Output = Result<T, BoxError>>,
    {
        if self.0.memos.is_computing() {
            return Err(MemoError::Nested.into());
        }
        let (key, saved) = self.0.memos.claim(serde_json::to_value(key)?)?;
        if let Some(value) = saved.and_then(|json| serde_json::from_str(json.as_str()).ok()) {
            return Ok(value);
        }
        let call = MemoCall {
            idempotency_key: self.0.idempotency_key(key),
            cancellation: self.cancellation().clone(),
        };
        let value = memo::computing(&self.0.memos, compute(call)).await?;
        self.0.memos.save(key, JsonText::parse(serde_json::to_string(&value)?)?)?;
        Ok(value)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Context")
            .field("session", self.session_id())
            .field("source", self.source())
            .finish_non_exhaustive()
    }
}
