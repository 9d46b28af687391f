//! Reviewing tool calls: approval policies, answers to parked calls and result paging.

use eve_instr_model::{AgentTool, Approval, BoxError, Permission, ToolCall, journal::ToolProgress};

use super::{ResolverEvaluator, Turn, faults, guard::AgentCodeFailure};
use crate::{
    Answer, Error, FailedWork, TurnEvent,
    builtins::paging::ResultPageRequest,
    journal::SessionLog,
    rules::{
        OpenToolCall, ToolCallStatus, answers,
        review::{self, ToolCallReview},
        window,
    },
};

impl Turn {
    /// Stages `answers`, and the start of each call that they approve. After an error the caller must not
    /// commit, so that the calls keep waiting.
    pub(super) async fn take_answers(&mut self, answers: Vec<Answer>) -> Result<(), Error> {
        self.log.draft.settle_interrupted_tools();
        if self.log.state().calls_that(ToolCallStatus::is_unstarted).next().is_some() {
            match self.evaluator.restore_offer(&mut self.log.draft).await {
                // A broken resolver must not stand in the way of a denial.
                Err(
                    Error::Resolver { .. }
                    | Error::ResolverTimedOut { .. }
                    | Error::InvalidToolSchema { .. },
                ) if answers::run_nothing(self.log.state(), &answers) => {}
                restored => restored?,
            }
        }
        for answer in answers {
            self.check_answer(&answer).await?;
            answers::record(&mut self.log.draft, answer);
        }
        let approved = self.log.state().calls_that(|status| *status == ToolCallStatus::Approved);
        let approved: Vec<_> = approved.cloned().collect();
        self.review(approved).await
    }

    /// Stages the start, the refusal or the request for approval of each call.
    pub(super) async fn review(&mut self, calls: Vec<OpenToolCall>) -> Result<(), Error> {
        let mut reviewed = Vec::new();
        for open in calls {
            let progress = self.review_one(&open).await?;
            reviewed.push((open.call, progress));
        }
        self.evaluator.save_state(&mut self.log.draft);
        // Nothing is marked as started until no review can fail any more.
        for (call, progress) in reviewed {
            if !matches!(progress, ToolProgress::Asked { .. }) {
                self.observer.tell(|| TurnEvent::ToolCalled(call.clone()));
            }
            self.stage_progress(&call, progress);
        }
        Ok(())
    }

    async fn review_one(&mut self, open: &OpenToolCall) -> Result<ToolProgress, Error> {
        let (state, ResolverEvaluator { tools, skills, .. }) = (self.log.state(), &self.evaluator);
        let accepts_changed = self.log.session.accepts_changed;
        let tool = match review::review(&self.log.draft, tools, skills, open, accepts_changed)? {
            ToolCallReview::Decided(progress) => return Ok(progress),
            ToolCallReview::AskPolicies(tool) => tool,
            ToolCallReview::ReadResult(page) => return self.read_page(page).await,
        };
        review::verdict(state, open, self.ask_policies(tool, &open.call).await?)
    }

    /// The answers of the tool's policy and then of the agent's, up to the first denial.
    async fn ask_policies(
        &self,
        tool: &AgentTool,
        call: &ToolCall,
    ) -> Result<Vec<Option<Approval>>, Error> {
        // With no policy to notice a cancellation, the call would be stored as started, and never run.
        if self.observer.cancellation.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let context = || self.evaluator.tool_context(self.log.state(), call);
        let is_denied = |answers: &[_]| matches!(answers.last(), Some(Some(Approval::Denied(_))));
        let mut answers = Vec::new();
        if let Some(own) = tool.policy() {
            answers
                .push(self.ask_policy(call, async { own.approval(call, context()).await }).await?);
        }
        let policies = self.evaluator.deployment.agent.approval_policies();
        if policies.is_empty() || is_denied(&answers) {
            return Ok(answers);
        }
        // The agent's policies receive the call as the tool parses it.
        let parsed = match tool {
            AgentTool::Local(tool) => {
                self.ask_policy(call, async { tool.parsed(call, context()).await }).await?
            }
            AgentTool::External(_) => Some(Ok(call.clone())),
        };
        let Some(Ok(parsed)) = parsed else {
            // Nobody is asked about a call that cannot run.
            answers.push(parsed.and_then(Result::err).map(Approval::Denied));
            return Ok(answers);
        };
        for policy in policies {
            answers.push(
                self.ask_policy(call, async { policy.approval(&parsed, context()).await }).await?,
            );
            if is_denied(&answers) {
                break;
            }
        }
        Ok(answers)
    }

    /// Awaits one approval policy, or the parsing of its input. A failure is reported as a tool
    /// fault, and gives `None`.
    async fn ask_policy<T>(
        &self,
        call: &ToolCall,
        policy: impl Future<Output = Result<T, BoxError>>,
    ) -> Result<Option<T>, Error> {
        match self.evaluator.guarded(policy).await {
            Ok(answer) => Ok(Some(answer)),
            Err(AgentCodeFailure::Cancelled) => Err(Error::Cancelled),
            Err(failure) => {
                let work = FailedWork::Policy(call.clone());
                faults::report(&self.log.session, &self.log.draft, work, failure.into_cause());
                Ok(None)
            }
        }
    }

    /// Reads a page of a result. Falls back to the journal if history lacks the result, as after a summary.
    async fn read_page(&mut self, page: ResultPageRequest) -> Result<ToolProgress, Error> {
        let mut whole = window::whole_result(self.log.state(), &page.call);
        if whole.is_none() {
            // A model reads one result page by page, so the journal is read once for all the pages.
            if self.paged.as_ref().is_none_or(|(call, _)| *call != page.call) {
                let SessionLog { session, revision, .. } = &self.log;
                let text =
                    session.journal().latest_result(&session.key, *revision, &page.call).await?;
                self.paged = Some((page.call.clone(), text));
            }
            whole = self.paged.as_ref().and_then(|(_, text)| text.as_deref());
        }
        let tokens = window::page_tokens(self.log.state(), &self.evaluator.rules.window);
        Ok(review::finished(page.answer(whole, tokens)))
    }

    /// Refuses an answer that no call waits for, or that the tool's response policy rejects.
    async fn check_answer(&self, answer: &Answer) -> Result<(), Error> {
        let (state, evaluator) = (self.log.state(), &self.evaluator);
        if state.is_limit_answered_by(answer) {
            return Ok(());
        }
        let call = &state.call_awaiting(answer)?.call;
        let (Some(decision), Some(AgentTool::Local(tool))) =
            (answer.decision(), evaluator.tools.tool(&call.name))
        else {
            return Ok(());
        };
        let policy = tool.response(call, &decision, evaluator.tool_context(state, call));
        match evaluator.guarded(policy).await {
            Ok(Permission::Allowed) => Ok(()),
            Ok(Permission::Rejected(reason)) => Err(Error::AnswerRejected {
                call: call.id.clone(),
                by: decision.by.principal_id,
                reason,
            }),
            Err(failure) => {
                Err(failure.into_error(format!("response policy of {}", call.name).into()))
            }
        }
    }
}
