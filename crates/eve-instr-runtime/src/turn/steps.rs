//! One turn, from its first resolver to its last commit.

use std::sync::Arc;

use eve_instr_model::{
    Headers, Message, Origin, Part, Usage,
    journal::{Ending, Entry, TurnStart},
};

use super::{Compactor, Evaluator, Observer, TurnSetup};
use crate::{
    Answer, Compaction, Error, FinalReply, ModelError, ModelStep, Outcome, Reply, Step, TurnEvent,
    Warning,
    checks::check_options,
    error::describe,
    journal::{Held, Log},
    rules::{Action, Lesson, Predecessor, Progress, Resolved, TurnState, next, window::Cut},
};

/// An open turn and its session's lock. Dropping it is the same as a crash.
pub(crate) struct Turn {
    pub(crate) log: Log,
    pub(crate) observer: Observer,
    pub(crate) evaluator: Evaluator,
    /// What the latest call was prepared from, if this process prepared it.
    resolved: Option<Resolved>,
    progress: Progress,
    /// They go with each call, and are kept out of all that is stored.
    headers: Headers,
    start: Arc<TurnStart>,
    held: Held,
}

impl Turn {
    pub(super) async fn new(
        mut log: Log,
        held: Held,
        start: Arc<TurnStart>,
        predecessor: Option<Predecessor>,
        observer: Observer,
    ) -> Result<Box<Self>, Error> {
        let deployment = log.session.deployment();
        log.draft.enter(&deployment);
        let slot = log.slot(&deployment);
        let session = &log.session;
        let admitted = async {
            check_options(&session.shared.options.call)?;
            if let (Some(model), None) = (&start.own_model, session.model.own_id()) {
                return Err(Error::OwnModelMissing(model.clone()));
            }
            let setup =
                TurnSetup { deployment, start: start.clone(), predecessor, slot, throwaway: None };
            Evaluator::admit(session, log.state(), setup, &observer.cancellation).await
        };
        let evaluator = match admitted.await {
            Ok(evaluator) => evaluator,
            Err(refusal) => return held.release(Err(refusal)).await,
        };
        let (progress, headers) =
            (Progress::default(), session.shared.options.call.headers.clone());
        Ok(Box::new(Self {
            log,
            observer,
            evaluator,
            resolved: None,
            progress,
            headers,
            start,
            held,
        }))
    }

    /// Adds the turn's own headers to the runtime's.
    pub(super) fn with_headers(mut self: Box<Self>, headers: Headers) -> Box<Self> {
        self.headers = headers.over(&self.headers);
        self
    }

    /// Begins a new turn.
    pub(super) async fn start(mut self: Box<Self>, imported: Vec<Message>) -> Result<Step, Error> {
        let before = self.log.draft.clone();
        match self.evaluator.start_turn(&mut self.log.draft, imported).await {
            Ok(resolved) => {
                self.decide(resolved);
                self.advance().await
            }
            Err(error) => {
                self.log.draft.roll_back(before);
                self.log.draft.stage(Entry::TurnStarted(self.start.clone()));
                Err(self.fail(error).await)
            }
        }
    }

    /// Picks up a turn that another process, or an earlier request, left. If any of the answers is
    /// refused, nothing is stored.
    pub(super) async fn carry_on(mut self: Box<Self>, answers: Vec<Answer>) -> Result<Step, Error> {
        if self.log.state().open_turn().is_some_and(TurnState::has_undecided_calls)
            && let Err(refusal) = self.evaluator.restore_offer(&mut self.log.draft).await
        {
            return self.held.release(Err(refusal)).await;
        }
        for answer in answers {
            if let Err(refusal) = self.check_answer(&answer).await {
                return self.held.release(Err(refusal)).await;
            }
            self.log.draft.answer(answer);
        }
        self.evaluator.save_state(&mut self.log.draft);
        self.log.draft.settle_interrupted_tools();
        self.log.commit().await?;
        self.advance().await
    }

    /// Does what the rules say, until that takes a model, a tool or a person.
    pub(crate) async fn advance(mut self: Box<Self>) -> Result<Step, Error> {
        loop {
            let done = match next(self.log.state(), &self.progress, &self.evaluator.rules) {
                Action::Park(waiting) => return self.finish(Outcome::Parked(waiting)).await,
                Action::Complete { text, truncated } => {
                    return self.complete(text, truncated).await;
                }
                _ if self.observer.cancellation.is_cancelled() => Err(Error::Cancelled),
                Action::Review(calls) => self.review(calls).await,
                Action::RunTools(calls) => {
                    self.log.commit().await?;
                    return Ok(Step::tools(self, calls));
                }
                Action::Resolve => {
                    let resolved = self.evaluator.before_call(&mut self.log.draft).await;
                    resolved.map(|resolved| self.decide(resolved))
                }
                Action::Shorten(results) => {
                    self.observer.tell(|| TurnEvent::Shortened(results.len()));
                    self.log.draft.stage(Entry::Shortened(results));
                    Ok(())
                }
                Action::Forget(records) => {
                    self.observer.warn([Warning::RecordsDropped { records: records.len() }]);
                    self.log.draft.stage(Entry::Forgotten(records));
                    Ok(())
                }
                Action::Fill => {
                    self.log.draft.fill_in_for_reply();
                    Ok(())
                }
                Action::Summarize(cut) => Ok(self.summarize(cut).await?),
                Action::Call { reply_limit } => return self.call(reply_limit).await,
                Action::Fail(error) => Err(error),
            };
            if let Err(error) = done {
                return Err(self.fail(error).await);
            }
        }
    }

    fn decide(&mut self, resolved: Resolved) {
        self.evaluator.decide(&mut self.log.draft, &resolved);
        (self.resolved, self.progress.is_resolved) = (Some(resolved), true);
    }

    async fn call(mut self: Box<Self>, reply_limit: Option<u64>) -> Result<Step, Error> {
        self.observer.warn(self.log.draft.notice_crowding(&self.evaluator.rules.window));
        let window = &self.evaluator.rules.window;
        let mut prompt = self.log.draft.call(self.log.session.now(), reply_limit, window);
        self.log.commit().await?;
        prompt.options.headers = self.headers.clone();
        Ok(Step::Model(ModelStep { turn: self, prompt }))
    }

    /// Only a failure of the store is an error. The rules go on from any other.
    async fn summarize(&mut self, cut: Cut) -> Result<(), Error> {
        self.observer.tell(|| TurnEvent::Compacting);
        let compacted = self.compact(cut).await;
        self.progress.efforts.note_summary(compacted.is_ok());
        match compacted {
            Ok(report) => self.observer.tell(|| TurnEvent::Compacted(report)),
            Err(Error::Compaction(failure)) => {
                tracing::warn!("compaction failed, and history is unchanged");
                self.observer.tell(|| TurnEvent::CompactionFailed(describe(&failure)));
            }
            Err(Error::Cancelled) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn compact(&mut self, cut: Cut) -> Result<Compaction, Error> {
        let Self { log, observer, evaluator, resolved, headers, .. } = self;
        let tokens = Some(log.state().size());
        evaluator.capture_before_summary(&mut log.draft, tokens).await?;
        let (rules, client) = (&evaluator.rules, evaluator.client.clone());
        // Announcements and restored instructions come back at once, and count against the gain.
        let refill = |draft: &mut _| {
            if let Some(resolved) = resolved {
                evaluator.decide(draft, resolved);
            }
        };
        let agent = &evaluator.deployment.agent;
        Compactor { log, observer, agent, rules, client, headers }.automatic(cut, refill).await
    }

    pub(crate) fn record_retries(&mut self, usage: Option<Usage>) {
        self.log.draft.record_waste(usage);
        self.observer.count(&self.evaluator.rules.model, false, usage);
    }

    pub(crate) async fn record_reply(
        mut self: Box<Self>,
        origin: Origin,
        reply: Reply,
    ) -> Result<Step, Error> {
        let (usage, has_calls) =
            (reply.usage, reply.parts.iter().any(|part| matches!(part, Part::ToolCall(_))));
        let Evaluator { tools, rules, .. } = &self.evaluator;
        let warnings = match self.log.draft.accept(origin, reply, tools, rules, &mut self.progress)
        {
            Ok(warnings) => warnings,
            Err(failure) => return self.record_failure(failure.into()).await,
        };
        self.observer.count(&rules.model, false, usage);
        self.observer.warn(warnings);
        if has_calls {
            self.log.commit().await?;
        }
        self.advance().await
    }

    /// Stores the end of the turn, and then lets the agent's memory capture it.
    async fn complete(mut self: Box<Self>, text: String, truncated: bool) -> Result<Step, Error> {
        self.log.draft.end_turn(Ending::Completed);
        if self.log.state().owes_capture {
            self.log.commit().await?;
            self.evaluator.capture_turn(&mut self.log.draft, &self.observer).await;
        }
        let (turn, usage) = (self.start.id.clone(), *self.observer.usage.lock());
        self.finish(Outcome::Replied(FinalReply { turn, text, truncated, repeated: false, usage }))
            .await
    }

    pub(crate) async fn record_failure(
        mut self: Box<Self>,
        error: ModelError,
    ) -> Result<Step, Error> {
        let rules = &self.evaluator.rules;
        self.observer.count(&rules.model, false, error.usage());
        self.log.draft.record_failure(&error);
        match self.log.draft.learn_from(&error, rules, &mut self.progress) {
            Lesson::TryAgain(warning) => {
                self.observer.warn(warning);
                self.advance().await
            }
            Lesson::GiveUp if self.observer.cancellation.is_cancelled() => {
                Err(self.fail(Error::Cancelled).await)
            }
            Lesson::GiveUp => Err(self.fail(error.into()).await),
        }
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
        let Self { mut log, held, evaluator, .. } = *self;
        let committed = log.commit().await;
        drop(evaluator);
        held.release(committed).await
    }
}
