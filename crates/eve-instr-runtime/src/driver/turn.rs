//! One turn, from its first resolver to its last commit.

use std::sync::Arc;

use eve_instr_model::{
    CancellationToken, Message, Origin, SessionId,
    journal::{Ending, Entry, TurnStart},
};
use eve_instr_store::SessionLock;
use tokio::sync::mpsc::UnboundedSender;

use super::{Compactor, Evaluator, Log, TurnSetup, guard::describe, reply, unlock};
use crate::{
    Error, FinalReply, ModelError, ModelStep, Outcome, Reply, Step, TurnEvent,
    rules::{Resolved, compaction},
};

/// Whoever is waiting for a turn: told of its events, and able to cancel it.
#[derive(Clone, Default)]
pub(crate) struct Observer {
    pub(crate) events: Option<UnboundedSender<TurnEvent>>,
    pub(crate) cancellation: CancellationToken,
}

impl Observer {
    pub(crate) fn tell(&self, event: impl FnOnce() -> TurnEvent) {
        if let Some(events) = self.events.as_ref().filter(|events| !events.is_closed()) {
            // A listener that has left does not stop the turn.
            let _ = events.send(event());
        }
    }

    pub(crate) async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, Error> {
        self.cancellation.run_until_cancelled(work).await.ok_or(Error::Cancelled)
    }
}

/// An open turn and its session's lock. Dropping it is the same as a crash.
pub(crate) struct Turn {
    pub(crate) log: Log,
    pub(crate) observer: Observer,
    pub(crate) evaluator: Evaluator,
    /// What the latest call was prepared from, if this process prepared it.
    pub(super) resolved: Option<Resolved>,
    start: Arc<TurnStart>,
    lock: SessionLock,
    /// A summariser that failed is not asked again before every step.
    compaction_failed: bool,
    /// Whether the latest call is already the second try after an overflow.
    overflowed: bool,
}

impl Turn {
    pub(super) async fn new(
        mut log: Log,
        lock: SessionLock,
        start: Arc<TurnStart>,
        predecessor: Option<SessionId>,
        observer: Observer,
    ) -> Result<Box<Self>, Error> {
        let deployment = log.session.deployment();
        log.draft.enter(&deployment);
        let slot = log.slot(&deployment);
        let setup =
            TurnSetup { deployment, start: start.clone(), predecessor, slot, throwaway: None };
        let admitted = Evaluator::admit(&log.session, log.state(), setup, &observer.cancellation);
        let evaluator = match admitted.await {
            Ok(evaluator) => evaluator,
            Err(cancelled) => return unlock(lock, Err(cancelled)).await,
        };
        Ok(Box::new(Self {
            log,
            observer,
            evaluator,
            resolved: None,
            start,
            lock,
            compaction_failed: false,
            overflowed: false,
        }))
    }

    /// Begins a new turn.
    pub(super) async fn start(mut self: Box<Self>, imported: Vec<Message>) -> Result<Step, Error> {
        let before = self.log.draft.clone();
        match self.evaluator.start_turn(&mut self.log.draft, imported).await {
            Ok(resolved) => self.prepare_call(resolved).await,
            Err(error) => {
                self.log.draft.roll_back(before);
                self.log.draft.stage(Entry::TurnStarted(self.start.clone()));
                Err(self.fail(error).await)
            }
        }
    }

    /// Picks up a turn that another process, or an earlier call, left open.
    pub(super) async fn carry_on(mut self: Box<Self>) -> Result<Step, Error> {
        self.log.draft.settle_interrupted_tools();
        self.advance().await
    }

    /// Goes on to whatever the state says is next: tools, parking or a model call.
    pub(crate) async fn advance(mut self: Box<Self>) -> Result<Step, Error> {
        if let Err(error) = self.review_calls().await {
            return Err(self.fail(error).await);
        }
        let running = self.started_calls();
        if !running.is_empty() {
            self.log.commit().await?;
            return Ok(Step::tools(self, running));
        }
        let (waiting, steps) = self
            .log
            .state()
            .open_turn()
            .map(|turn| (turn.waiting(), turn.steps))
            .unwrap_or_default();
        if !waiting.is_empty() {
            return self.finish(Outcome::Parked(waiting)).await;
        }
        let limit = self.log.session.shared.options.max_steps;
        if steps >= limit {
            return Err(self.fail(Error::StepLimit(limit)).await);
        }
        match self.evaluator.before_call(&mut self.log.draft).await {
            Ok(resolved) => self.prepare_call(resolved).await,
            Err(error) => Err(self.fail(error).await),
        }
    }

    async fn prepare_call(mut self: Box<Self>, resolved: Resolved) -> Result<Step, Error> {
        self.evaluator.decide(&mut self.log.draft, &resolved);
        self.resolved = Some(resolved);
        let window = self.log.session.window(&self.evaluator.deployment);
        if !self.compaction_failed && compaction::is_due(self.log.state(), window) {
            self.compact().await?;
        }
        self.call().await
    }

    async fn call(mut self: Box<Self>) -> Result<Step, Error> {
        if self.observer.cancellation.is_cancelled() {
            return Err(self.fail(Error::Cancelled).await);
        }
        let prompt = self.log.draft.call(self.log.session.now());
        self.log.commit().await?;
        Ok(Step::Model(ModelStep { turn: self, prompt }))
    }

    /// Returns whether the prompt became smaller. Only a failure of the store is an error.
    async fn compact(&mut self) -> Result<bool, Error> {
        let window = self.log.session.window(&self.evaluator.deployment);
        let Some(cut) = compaction::automatic_cut(self.log.state(), window) else {
            return Ok(false);
        };
        self.observer.tell(|| TurnEvent::Compacting);
        let compactor = Compactor { log: &mut self.log, observer: &self.observer, window };
        // Announcements and restored values come back at once, and count against the gain.
        let compacted = compactor.automatic(cut, |draft| {
            self.resolved.iter().for_each(|resolved| self.evaluator.decide(draft, resolved));
        });
        match compacted.await {
            Ok(report) => self.observer.tell(|| TurnEvent::Compacted(report)),
            Err(Error::Compaction(failure)) => {
                tracing::warn!("compaction failed, and history is unchanged");
                self.observer.tell(|| TurnEvent::CompactionFailed(describe(&failure)));
                self.compaction_failed = true;
                return Ok(false);
            }
            Err(Error::Cancelled) => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    pub(crate) async fn record_reply(
        mut self: Box<Self>,
        origin: Origin,
        reply: Reply,
    ) -> Result<Step, Error> {
        let Reply { parts, usage, truncated } = reply;
        if let Err(cause) = reply::check_size(&parts) {
            return self.record_failure(ModelError::Failed(cause.into())).await;
        }
        let message = Message { origin, parts: reply::mend(parts, self.log.state().history()) };
        let text = message.text().into_owned();
        let is_final = message.tool_calls().next().is_none();
        self.overflowed = false;
        self.log.draft.stage(Entry::Replied { message, usage, truncated });
        if is_final {
            self.log.draft.end_turn(Ending::Completed);
            let turn = self.start.id.clone();
            let reply = FinalReply { turn, text, truncated, repeated: false };
            return self.finish(Outcome::Replied(reply)).await;
        }
        self.log.commit().await?;
        self.advance().await
    }

    pub(crate) async fn record_failure(
        mut self: Box<Self>,
        error: ModelError,
    ) -> Result<Step, Error> {
        self.log.draft.stage(Entry::CallFailed(describe(&error)));
        if matches!(error, ModelError::Overflow(_)) {
            self.log.draft.stage(Entry::Overflowed(self.log.state().size()));
            if !std::mem::replace(&mut self.overflowed, true) && self.compact().await? {
                return self.call().await;
            }
        }
        let cancelled = self.observer.cancellation.is_cancelled();
        Err(self.fail(if cancelled { Error::Cancelled } else { error.into() }).await)
    }

    /// Ends the turn for `error`, and returns it, or the store's error if that could not be stored.
    pub(crate) async fn fail(mut self: Box<Self>, error: Error) -> Error {
        let cancelled = matches!(error, Error::Cancelled);
        self.log.draft.end_turn(if cancelled { Ending::Cancelled } else { Ending::Failed });
        self.close().await.err().unwrap_or(error)
    }

    async fn finish(self: Box<Self>, outcome: Outcome) -> Result<Step, Error> {
        self.close().await.map(|()| Step::Done(outcome))
    }

    async fn close(self: Box<Self>) -> Result<(), Error> {
        let Self { mut log, lock, evaluator, .. } = *self;
        let committed = log.commit().await;
        drop(evaluator);
        unlock(lock, committed).await
    }
}
