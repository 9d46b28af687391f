//! One turn, from its first resolver to its last commit.

use std::{mem, sync::Arc};

use eve_instr_model::{
    FailureKind, Headers, Message, Origin,
    journal::{Ending, Entry, Shortening},
};
use eve_instr_store::CommitKey;

use super::{ResolverEvaluator, TurnObserver, TurnSetup, compact::Compactor, faults, spans};
use crate::{
    Answer, Compaction, Delivery, Error, FailedWork, FinalReply, ModelError, ModelStep, Outcome,
    Reply, Step, ToolStep, TurnEvent, Warning,
    checks::check_runtime_options,
    journal::{HeldLock, SessionLog, lineage},
    rules::{
        Action, LocalTurnProgress, NextStep, ResolverResults, StagedWork, decide, next,
        opening::OpenedTurn,
        reply,
        window::{self, HistoryCut},
    },
};

/// An open turn and its session's lock. Dropping it is the same as a crash.
pub(crate) struct Turn {
    pub(crate) log: SessionLog,
    pub(crate) observer: TurnObserver,
    pub(crate) evaluator: ResolverEvaluator,
    /// The resolvers' results for the latest call, if this process prepared that call.
    resolved: Option<ResolverResults>,
    progress: LocalTurnProgress,
    /// The delivery's headers, which go with each call and are never stored.
    headers: Headers,
    /// The history that the delivery starts its session from.
    imported: Vec<Message>,
    /// The call whose result the model last paged through from the journal, with that result's text.
    pub(super) paged: Option<(String, Option<Arc<str>>)>,
    /// The session's lock. `None` for a preview, which commits nothing.
    held: Option<HeldLock>,
}

impl Turn {
    pub(super) async fn new(
        mut log: SessionLog,
        held: Option<HeldLock>,
        opened: OpenedTurn,
        observer: TurnObserver,
    ) -> Result<Box<Self>, Error> {
        let evaluator = match admit(&mut log, &opened, &observer, held.is_none()).await {
            Ok(evaluator) => evaluator,
            Err(refusal) => return release(held, Err(refusal)).await,
        };
        Ok(Box::new(Self {
            log,
            observer,
            evaluator,
            resolved: None,
            progress: LocalTurnProgress { is_new: opened.is_new, ..LocalTurnProgress::default() },
            headers: Headers::default(),
            imported: Vec::new(),
            paged: None,
            held,
        }))
    }

    /// Takes the parts of `delivery` that the turn's stored start does not hold.
    pub(super) fn with_delivery(mut self: Box<Self>, delivery: Delivery) -> Box<Self> {
        (self.headers, self.imported) = (delivery.headers(), delivery.imported);
        self
    }

    /// Runs the turn. A resumed turn first applies `answers`, and stores nothing if any answer is refused.
    pub(super) async fn run(mut self: Box<Self>, answers: Vec<Answer>) -> Result<Step, Error> {
        if !self.progress.is_new {
            if let Err(refusal) = self.take_answers(answers).await {
                return release(self.held, Err(refusal)).await;
            }
            self.log.commit().await?;
        }
        self.advance().await
    }

    /// Runs one step in the turn's span.
    pub(crate) fn in_span<T, Work: Future<Output = Result<T, Error>>>(
        self: Box<Self>,
        step: impl FnOnce(Box<Self>) -> Work,
    ) -> impl Future<Output = Result<T, Error>> {
        spans::within(self.observer.span.clone(), step(self))
    }

    /// Runs the steps that the rules decide, until the turn ends or needs a model, a tool or a person.
    pub(crate) async fn advance(mut self: Box<Self>) -> Result<Step, Error> {
        loop {
            let action = self.prepare().await;
            // The agent's code may hang or crash, so the staged entries are committed before it runs. The
            // commit may also discover a request to cancel.
            let commits_first = match &action {
                Ok(Action::Review(_) | Action::RunTools(_) | Action::Park(_)) => true,
                // With nothing to capture, the turn's end and `Captured` share one commit.
                Ok(Action::Capture) => self.evaluator.captures_turns(self.log.state()),
                _ => false,
            };
            if commits_first {
                self.log.commit().await?;
                if self.log.state().is_cancel_requested() {
                    continue;
                }
            }
            let done = match action {
                Ok(Action::Review(calls)) => self.review(calls).await,
                Ok(Action::RunTools(calls)) => {
                    return Ok(Step::Tools(ToolStep { turn: self, calls }));
                }
                Ok(Action::Summarize(cut)) => match self.summarize(cut).await {
                    Err(refused @ (Error::SecretInOptions(_) | Error::InvalidOption(_))) => {
                        Err(refused)
                    }
                    stored => Ok(stored?),
                },
                Ok(Action::Call { reply_limit }) => return self.call(reply_limit).await,
                Ok(Action::Capture) => {
                    self.progress.has_tried_capture = true;
                    self.evaluator.capture_turn(&mut self.log.draft, &self.observer).await;
                    Ok(())
                }
                Ok(Action::Park(waiting)) => return self.finish(Outcome::Parked(waiting)).await,
                Ok(Action::Finish(reply)) => {
                    let usage = *self.observer.usage.lock();
                    return self.finish(Outcome::Replied(FinalReply { usage, ..reply })).await;
                }
                Ok(Action::Fail(error)) | Err(error) => Err(error),
            };
            if let Err(error) = done {
                return Err(self.fail(error).await);
            }
        }
    }

    /// Runs the rules' staging steps, up to the first action that needs a commit. A preview stops there.
    pub(super) async fn prepare(&mut self) -> Result<Action, Error> {
        loop {
            let draft = &mut self.log.draft;
            match next(draft.state(), &self.progress, &self.evaluator.rules) {
                NextStep::Stage(StagedWork::Start) => self.start().await?,
                NextStep::Stage(StagedWork::CompleteWithResults) => {
                    reply::complete_with_results(draft)
                }
                NextStep::Act(end @ (Action::Park(_) | Action::Capture | Action::Finish(_))) => {
                    return Ok(end);
                }
                _ if self.observer.cancellation.is_cancelled() => return Err(Error::Cancelled),
                NextStep::Stage(StagedWork::Resolve) => {
                    let resolved = self.evaluator.before_call(draft).await?;
                    self.update_prompt(resolved);
                }
                NextStep::Stage(StagedWork::Shorten(results)) => {
                    // Load any omitted original texts from the journal first, and then plan the cuts again.
                    let unread = draft.state().unread_among(&results);
                    if !unread.is_empty() {
                        self.log.fill_in(unread).await?;
                        continue;
                    }
                    self.shorten(results);
                }
                NextStep::Stage(StagedWork::Forget(records)) => {
                    self.observer.warn([Warning::RecordsDropped { records: records.len() }]);
                    draft.stage(Entry::Forgotten(records));
                }
                NextStep::Act(action) => return Ok(action),
            }
        }
    }

    fn shorten(&mut self, results: Vec<Shortening>) {
        self.observer.tell(|| TurnEvent::Shortened(results.len()));
        self.log.draft.stage(Entry::Shortened(results));
    }

    /// Stages the turn's start. If a resolver fails, only `TurnStarted` and the memos are kept.
    async fn start(&mut self) -> Result<(), Error> {
        self.progress.is_new = false;
        let (draft, imported) = (&mut self.log.draft, mem::take(&mut self.imported));
        let before = draft.clone();
        let resolved = self.evaluator.start_turn(draft, imported).await.inspect_err(|_| {
            draft.roll_back(before);
            draft.stage(Entry::TurnStarted(self.evaluator.start.clone()));
        })?;
        self.update_prompt(resolved);
        Ok(())
    }

    fn update_prompt(&mut self, resolved: ResolverResults) {
        self.evaluator.update_prompt(&mut self.log.draft, &resolved);
        (self.resolved, self.progress.is_resolved) = (Some(resolved), true);
    }

    async fn call(mut self: Box<Self>, reply_limit: Option<u64>) -> Result<Step, Error> {
        let (now, settings) = (self.log.session.now(), &self.evaluator.rules.window);
        self.observer.warn(window::notice_crowding(&mut self.log.draft, settings));
        let mut prompt = decide::record_call(&mut self.log.draft, now, reply_limit, settings);
        self.log.commit().await?;
        if self.log.state().is_cancel_requested() {
            return Err(self.fail(Error::Cancelled).await);
        }
        prompt.options.headers = self.headers.clone().over(&self.evaluator.model.options.headers);
        let model = &self.evaluator.rules.model;
        let span = spans::chat(&self.observer.span, &self.log.session, model, &prompt);
        Ok(Step::Model(ModelStep { turn: self, prompt, span }))
    }

    /// Compacts history. A failed summary is only reported, and the rules decide what follows. A store
    /// failure is an error, and so are refused options of the summariser.
    async fn summarize(&mut self, cut: HistoryCut) -> Result<(), Error> {
        self.observer.tell(|| TurnEvent::Compacting);
        let compacted = self.compact(cut).await;
        self.progress.attempts.note_summary(compacted.is_ok());
        match compacted {
            Ok(report) => self.observer.tell(|| TurnEvent::Compacted(report)),
            Err(Error::Compaction(failure)) => {
                self.observer.tell(|| TurnEvent::Warning(Warning::CompactionFailed));
                let SessionLog { session, draft, .. } = &self.log;
                faults::report(session, draft, FailedWork::Compaction, failure.into());
            }
            Err(Error::Cancelled) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn compact(&mut self, cut: HistoryCut) -> Result<Compaction, Error> {
        let Self { log, observer, evaluator, resolved, headers, .. } = self;
        let tokens = Some(log.state().size());
        evaluator.capture_before_summary(&mut log.draft, tokens).await?;
        // Announcements and restored instructions are added again, which reduces what the summary frees.
        let refill = |draft: &mut _| {
            if let Some(resolved) = resolved {
                evaluator.update_prompt(draft, resolved);
            }
        };
        let ResolverEvaluator { deployment, model, rules, .. } = &*evaluator;
        Compactor { log, observer, deployment, model, rules, headers }.automatic(cut, refill).await
    }

    pub(crate) async fn record_reply(
        mut self: Box<Self>,
        origin: Origin,
        reply: Reply,
    ) -> Result<Step, Error> {
        let (ResolverEvaluator { tools, rules, .. }, draft) =
            (&self.evaluator, &mut self.log.draft);
        let before = draft.staged().len();
        let accepted = reply::accept(draft, origin, reply, tools, rules, &mut self.progress);
        self.observer.count(&rules.model, false, &draft.staged()[before..]);
        match accepted {
            Ok(warnings) => {
                self.observer.warn(warnings);
                self.advance().await
            }
            Err(error) => self.record_failure(error, false).await,
        }
    }

    /// Records a failed call, and may retry it unless it `has_streamed` text, which cannot be taken back.
    pub(crate) async fn record_failure(
        mut self: Box<Self>,
        error: ModelError,
        has_streamed: bool,
    ) -> Result<Step, Error> {
        let (draft, rules) = (&mut self.log.draft, &self.evaluator.rules);
        let before = draft.staged().len();
        reply::record_failure(draft, &error);
        self.observer.count(&rules.model, false, &draft.staged()[before..]);
        if let Some(retry) = reply::learn_from(draft, &error, rules, &mut self.progress) {
            self.observer.warn(retry.warning);
            if !retry.shortened.is_empty() {
                self.shorten(retry.shortened);
            }
            if !has_streamed {
                return self.advance().await;
            }
        }
        let is_cancelled =
            error.kind == FailureKind::Cancelled || self.observer.cancellation.is_cancelled();
        Err(self.fail(if is_cancelled { Error::Cancelled } else { error.into() }).await)
    }

    /// Ends the turn, and returns `error`. If the ending cannot be stored, it returns the store's error.
    pub(crate) async fn fail(mut self: Box<Self>, error: Error) -> Error {
        let cancelled = matches!(error, Error::Cancelled);
        self.log.draft.end_turn(if cancelled { Ending::Cancelled } else { Ending::Failed });
        self.close().await.err().unwrap_or(error)
    }

    async fn finish(self: Box<Self>, outcome: Outcome) -> Result<Step, Error> {
        self.close().await.map(|()| Step::Done(outcome))
    }

    async fn close(self: Box<Self>) -> Result<(), Error> {
        let Self { mut log, held, evaluator, observer, .. } = *self;
        spans::record_usage(&observer.span, *observer.usage.lock());
        let committed = log.commit().await;
        drop(evaluator);
        release(held, committed).await
    }
}

/// Waits for the agent's gate to admit the turn, and finds its model. A failure stores nothing.
async fn admit(
    log: &mut SessionLog,
    OpenedTurn { start, predecessor, .. }: &OpenedTurn,
    observer: &TurnObserver,
    is_preview: bool,
) -> Result<ResolverEvaluator, Error> {
    log.use_secrets()?;
    let deployment = log.session.deployment();
    log.fill_in_for(&deployment).await?;
    decide::enter(&mut log.draft, &deployment);
    // A preview must not touch the session's own modules, nor use up its idempotency keys.
    let slot = if is_preview { Arc::default() } else { log.slot(&deployment) };
    let throwaway = is_preview.then(|| u128::from_le_bytes(CommitKey::random().0));
    let session = &log.session;
    check_runtime_options(&session.shared.options.call)?;
    if let (Some(model), None) = (&start.own_model, session.own_model_id()) {
        return Err(Error::OwnModelMissing(model.clone()));
    }
    let predecessor = match predecessor {
        Some(id) => Some(lineage::bind_to(&session.sibling(id)).await?),
        None => None,
    };
    let (start, secrets) = (start.clone(), log.draft.secrets.clone());
    let setup = TurnSetup { deployment, start, predecessor, slot, throwaway, secrets };
    let mut evaluator =
        ResolverEvaluator::admit(session, log.state(), setup, &observer.cancellation).await?;
    match evaluator.find_model(log.state()).await {
        // A dynamic model chooses again before any call.
        Ok(()) | Err(Error::ModelUnavailable { chosen_by: Some(_), .. }) => Ok(evaluator),
        Err(refusal) => Err(refusal),
    }
}

async fn release<T>(held: Option<HeldLock>, result: Result<T, Error>) -> Result<T, Error> {
    match held {
        Some(held) => held.release(result).await,
        None => result,
    }
}
