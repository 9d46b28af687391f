//! The handle to one session, and the requests that change it.

use std::sync::Arc;

use eve_instr_model::{
    Agent, Dynamic, Hasher, ModelSelection, SessionId, TenantId, Timestamp,
    host::Secrets,
    journal::{Ending, Entry},
};
use eve_instr_store::SessionKey;

use crate::{
    Answer, Compaction, Delivery, Error, Model, RunningTurn, Step,
    journal::{HeldLock, Journal, QueueTicket, SessionLog},
    model::ModelSource,
    rules::{Deployment, opening},
    runtime::SharedRuntime,
    turn::{self, TurnObserver},
};

/// A handle to one session. It is cheap to clone, and holds nothing open.
#[derive(derive_more::Debug, Clone)]
#[debug("Session({key:?})")]
pub struct Session {
    pub(crate) shared: Arc<SharedRuntime>,
    pub(crate) key: SessionKey,
    /// The model from [`with_model`](Self::with_model), which overrides the runtime's model source.
    own_model: Option<ModelSource>,
    pub(crate) context_window: Option<u64>,
    pub(crate) accepts_changed: bool,
    pub(crate) secrets: Secrets,
}

impl Session {
    pub(crate) fn new(shared: Arc<SharedRuntime>, key: SessionKey) -> Self {
        Self {
            shared,
            key,
            own_model: None,
            context_window: None,
            accepts_changed: false,
            secrets: Secrets::default(),
        }
    }

    /// The id of the session's tenant, if the session has one.
    pub fn tenant_id(&self) -> Option<&TenantId> {
        self.key.tenant.as_ref()
    }

    /// The session's id.
    pub fn id(&self) -> &SessionId {
        &self.key.session
    }

    /// A handle whose turns and summaries use `model` instead of the runtime's models. Such a turn can be
    /// resumed only through a handle that has a model of its own.
    #[must_use]
    pub fn with_model(mut self, model: impl Into<Model>) -> Self {
        self.own_model = Some(ModelSource::Fixed(model.into()));
        self
    }

    /// A handle whose turns have this context window, in tokens.
    #[must_use]
    pub fn with_context_window(mut self, tokens: u64) -> Self {
        self.context_window = Some(tokens);
        self
    }

    /// A handle whose [`resume`](Self::resume) runs an approved call although its tool has changed.
    /// The tool's present schema and policies apply.
    #[must_use]
    pub fn accept_changed(&self) -> Self {
        Self { accepts_changed: true, ..self.clone() }
    }

    /// A handle that gives the agent's code a value, such as the user's OAuth token, that is never stored or
    /// shown. If a result quotes it, it is redacted. A value under 4 bytes is refused.
    ///
    /// Give it again to [`resume`](Self::resume) a turn, or to [`compact`](Self::compact) if a memory needs it.
    #[must_use]
    pub fn with_secret(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.secrets.insert(name, value);
        self
    }

    /// Runs a whole turn, after any requests that this runtime has already queued for the session.
    ///
    /// # Panics
    /// Outside a Tokio runtime.
    pub fn send(&self, delivery: impl Into<Delivery>) -> RunningTurn {
        let delivery = delivery.into();
        RunningTurn::spawn(self, async |session, ticket, observer| {
            turn::begin(&session, ticket, delivery, observer).await
        })
    }

    /// Resumes the latest turn if it is parked (using `answers`), was interrupted, or failed after a reply.
    /// The turn runs as its stored caller, on the current deployment.
    ///
    /// # Panics
    /// Outside a Tokio runtime.
    pub fn resume(&self, answers: Vec<Answer>) -> RunningTurn {
        RunningTurn::spawn(self, async |session, ticket, observer| {
            turn::carry_on(&session, ticket, answers, observer, opening::resume).await
        })
    }

    /// Like [`Session::send`], but the caller takes each step.
    pub async fn begin(&self, delivery: impl Into<Delivery>) -> Result<Step, Error> {
        turn::begin(self, self.queue()?, delivery.into(), TurnObserver::of_turn(self)).await
    }

    /// Like [`Session::resume`], but the caller takes each step.
    pub async fn begin_resumed(&self, answers: Vec<Answer>) -> Result<Step, Error> {
        turn::carry_on(self, self.queue()?, answers, TurnObserver::of_turn(self), opening::resume)
            .await
    }

    /// Cancels the open turn, in whichever process it runs, or if it is parked or interrupted.
    /// Returns once the turn has ended: `true` if it was cancelled before it could finish.
    ///
    /// No tool or model call starts after the request is stored. Another process notices the request
    /// within a second, and stops the calls that are running.
    pub async fn cancel(&self) -> Result<bool, Error> {
        turn::cancel(self).await
    }

    /// Closes any open turn and empties the model's history. System text, memos and state
    /// stay, and so does the journal.
    pub async fn clear(&self) -> Result<(), Error> {
        self.locked(async {
            let mut log = self.open_for_change().await?;
            log.draft.end_turn(Ending::Closed);
            log.draft.stage(Entry::Cleared { restore: false });
            log.commit().await
        })
        .await
    }

    /// Replaces all finished turns with a summary. Returns `None` if there are none to replace.
    pub async fn compact(&self) -> Result<Option<Compaction>, Error> {
        self.locked(async { turn::compact_on_request(&mut self.open_for_change().await?).await })
            .await
    }

    /// Removes all that is stored of the session.
    pub async fn delete(&self) -> Result<(), Error> {
        self.locked(self.journal().delete_session(&self.key)).await
    }

    pub(crate) fn journal(&self) -> &Journal {
        &self.shared.journal
    }

    /// A hasher seeded with the tenant and the session id, for digests that are unique to this session.
    pub(crate) fn hasher(&self) -> Hasher {
        let mut hasher = Hasher::default();
        hasher.field(self.tenant_id().map_or("", TenantId::as_str)).field(self.id().as_str());
        hasher
    }

    /// The dynamic model of `agent`, unless a fixed model overrules it.
    pub(crate) fn dynamic_model<'a>(
        &self,
        agent: &'a Agent,
    ) -> Option<&'a Dynamic<Option<ModelSelection>>> {
        agent.dynamic_model().filter(|_| !matches!(self.model_source(), ModelSource::Fixed(_)))
    }

    pub(crate) fn model_source(&self) -> &ModelSource {
        self.own_model.as_ref().unwrap_or(&self.shared.options.models)
    }

    /// The id of the model that this handle has in place of the runtime's.
    pub(crate) fn own_model_id(&self) -> Option<String> {
        let Some(ModelSource::Fixed(model)) = &self.own_model else { return None };
        Some(model.profile.id.clone())
    }

    pub(crate) fn now(&self) -> Timestamp {
        (self.shared.options.clock)()
    }

    pub(crate) fn deployment(&self) -> Arc<Deployment> {
        self.shared.deployment.read().clone()
    }

    /// Another session of the same tenant.
    pub(crate) fn sibling(&self, session: &SessionId) -> Self {
        let key = SessionKey { tenant: self.key.tenant.clone(), session: session.clone() };
        Self { key, ..self.clone() }
    }

    pub(crate) fn queue(&self) -> Result<QueueTicket, Error> {
        self.shared.queues.join(&self.key)
    }

    pub(crate) async fn hold(&self, ticket: QueueTicket) -> Result<HeldLock, Error> {
        ticket.hold(self.journal(), self.shared.options.lock_timeout()).await
    }

    /// Opens the session for a change between turns. The caller holds its lock.
    async fn open_for_change(&self) -> Result<SessionLog, Error> {
        let mut log = SessionLog::open_existing(self).await?;
        log.state().require_live(self.id())?;
        log.use_secrets()?;
        log.capture_what_is_owed(&TurnObserver::default()).await?;
        Ok(log)
    }

    async fn locked<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let held = self.hold(self.queue()?).await?;
        held.release(work.await).await
    }
}
