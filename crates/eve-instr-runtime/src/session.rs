//! The handle to one session, and the requests that change it.

use std::sync::Arc;

use eve_instr_model::{
    SessionId, Timestamp,
    journal::{Ending, Entry},
};
use eve_instr_store::{HistoryStore, Revision, SessionKey, SessionLock};

use crate::{
    Answer, Compaction, Delivery, Error, LanguageModel, RunningTurn, Step,
    driver::{self, Compactor, Log, Observer, retrying, unlock},
    rules::{Deployment, compaction},
    runtime::Shared,
    runtime_builder::ModelChoice,
};

const DEFAULT_WINDOW: u64 = 128_000;

/// A handle to one session. It is cheap to clone, and holds nothing open.
#[derive(Clone)]
pub struct Session {
    pub(crate) shared: Arc<Shared>,
    pub(crate) key: SessionKey,
    pub(crate) model: ModelChoice,
}

impl Session {
    /// The session's id.
    pub fn id(&self) -> &SessionId {
        &self.key.session
    }

    /// A handle whose turns call `model` in place of the runtime's.
    #[must_use]
    pub fn with_model(mut self, model: Arc<dyn LanguageModel>) -> Self {
        self.model.set_client(model);
        self
    }

    /// A handle whose turns have this context window, in tokens.
    #[must_use]
    pub fn with_context_window(mut self, tokens: u64) -> Self {
        self.model.window = Some(tokens);
        self
    }

    /// Runs a whole turn, after any that is running on this session.
    ///
    /// # Panics
    /// Outside a Tokio runtime.
    pub fn send(&self, delivery: impl Into<Delivery>) -> RunningTurn {
        let delivery = delivery.into();
        RunningTurn::spawn(self, async |session, observer| {
            driver::begin(&session, delivery, observer).await
        })
    }

    /// Carries on the open turn: one that is parked, given `answers`, or one that was interrupted.
    /// It runs as its stored caller, on the current deployment.
    ///
    /// # Panics
    /// Outside a Tokio runtime.
    pub fn resume(&self, answers: Vec<Answer>) -> RunningTurn {
        RunningTurn::spawn(self, async |session, observer| {
            driver::resume(&session, answers, observer).await
        })
    }

    /// Like [`Session::send`], but the caller takes each step.
    pub async fn begin(&self, delivery: impl Into<Delivery>) -> Result<Step, Error> {
        driver::begin(self, delivery.into(), Observer::default()).await
    }

    /// Like [`Session::resume`], but the caller takes each step.
    pub async fn begin_resumed(&self, answers: Vec<Answer>) -> Result<Step, Error> {
        driver::resume(self, answers, Observer::default()).await
    }

    /// Closes any open turn and empties the model's history. System text, digests and memos stay,
    /// and so does the journal.
    pub async fn clear(&self) -> Result<(), Error> {
        self.locked(async {
            let mut log = Log::open_existing(self).await?;
            log.draft.end_turn(Ending::Closed);
            log.draft.stage(Entry::Cleared { restore: self.shared.options.restore_context });
            log.commit().await
        })
        .await
    }

    /// Replaces all finished turns with a summary. Returns `None` if there are none to replace.
    pub async fn compact(&self) -> Result<Option<Compaction>, Error> {
        self.locked(async {
            let mut log = Log::open_existing(self).await?;
            let Some(cut) = compaction::requested_cut(log.state()) else { return Ok(None) };
            let (observer, window) = (&Observer::default(), self.window(&self.deployment()));
            let result = Compactor { log: &mut log, observer, window }.requested(cut).await;
            log.commit().await?;
            result.map(Some)
        })
        .await
    }

    /// Removes all that is stored of the session.
    pub async fn delete(&self) -> Result<(), Error> {
        self.locked(async {
            self.require().await?;
            self.shared.live.forget(&self.key);
            retrying(|| self.store().delete(&self.key)).await?;
            Ok(())
        })
        .await
    }

    pub(crate) fn store(&self) -> &dyn HistoryStore {
        &*self.shared.store
    }

    pub(crate) fn now(&self) -> Timestamp {
        (self.shared.options.clock)()
    }

    pub(crate) fn deployment(&self) -> Arc<Deployment> {
        self.shared.deployment.read().clone()
    }

    pub(crate) fn window(&self, deployment: &Deployment) -> u64 {
        self.model.window.or(deployment.agent.settings().context_window).unwrap_or(DEFAULT_WINDOW)
    }

    pub(crate) fn summarizer(&self) -> Option<Arc<dyn LanguageModel>> {
        self.shared.options.summarizer.as_ref().or(self.model.client.as_ref()).cloned()
    }

    /// Another session of the same tenant.
    pub(crate) fn sibling(&self, session: &SessionId) -> Self {
        let key = SessionKey { tenant: self.key.tenant.clone(), session: session.clone() };
        Self { key, ..self.clone() }
    }

    pub(crate) async fn require(&self) -> Result<(), Error> {
        match retrying(|| self.store().revision(&self.key)).await? {
            Revision::NONE => Err(Error::NotFound(self.id().clone())),
            _ => Ok(()),
        }
    }

    pub(crate) async fn lock(&self) -> Result<SessionLock, Error> {
        Ok(retrying(|| self.store().lock(&self.key, self.shared.options.lock_timeout)).await?)
    }

    async fn locked<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let lock = self.lock().await?;
        unlock(lock, work.await).await
    }
}
