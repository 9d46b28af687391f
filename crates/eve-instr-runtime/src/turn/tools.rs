//! Running the tool calls of a turn concurrently.

use std::{collections::BTreeSet, future::poll_fn, pin::pin, task::Poll};

use eve_instr_model::{
    AgentTool, JsonText, StateError, ToolCall, ToolOutput, host::Evaluation, journal::ToolProgress,
};
use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use tracing::{Instrument, Span};

use super::{
    Turn, faults,
    guard::{AgentCodeFailure, guarded_with_grace},
    spans,
};
use crate::{Error, FailedWork, Step, TurnEvent, rules::review};

/// A tool call that has stopped running.
struct FinishedCall {
    call: ToolCall,
    result: Result<ToolOutput, AgentCodeFailure>,
    /// The names of the state values that the tool read or set.
    used_state: BTreeSet<String>,
}

impl Turn {
    /// Runs `calls` with the agent's own tools, and delegates calls of external tools to the program.
    pub(crate) async fn run_tools(
        mut self: Box<Self>,
        calls: Vec<ToolCall>,
    ) -> Result<Step, Error> {
        let limit = self.log.session.shared.options.tool_timeout;
        let running = FuturesUnordered::new();
        for call in calls {
            let Some(AgentTool::Local(tool)) = self.evaluator.tools.tool(&call.name).cloned()
            else {
                self.stage_progress(&call, ToolProgress::Delegated);
                continue;
            };
            let ctx = self.evaluator.tool_context(self.log.state(), &call);
            let span = spans::execute_tool(&self.observer.span, &self.log.session, &call);
            running.push(async move {
                let code = tool.call(&call, ctx.clone());
                let result =
                    traced(span, guarded_with_grace(code, limit, ctx.cancellation())).await;
                FinishedCall { call, result, used_state: Evaluation::of(&ctx).used_state() }
            });
        }
        self.finish_calls(running).await
    }

    async fn finish_calls(
        mut self: Box<Self>,
        running: FuturesUnordered<impl Future<Output = FinishedCall>>,
    ) -> Result<Step, Error> {
        self.collect_results(running).await?;
        if self.observer.cancellation.is_cancelled() {
            return Err(self.fail(Error::Cancelled).await);
        }
        self.advance().await
    }

    /// Sets a state value, which is stored with the next tool result.
    pub(crate) fn set_state(&mut self, name: &str, value: JsonText) -> Result<(), StateError> {
        self.evaluator.live_state.set(name, value)?;
        self.log.draft.save_state(&self.evaluator.live_state, |changed| changed == name);
        Ok(())
    }

    /// Answers each of `calls` with `run`.
    pub(crate) async fn run_tools_with<Run: Future<Output = ToolOutput>>(
        self: Box<Self>,
        calls: Vec<ToolCall>,
        run: impl Fn(ToolCall) -> Run,
    ) -> Result<Step, Error> {
        let start = |call: ToolCall| {
            let span = spans::execute_tool(&self.observer.span, &self.log.session, &call);
            let output =
                self.observer.cancellation.clone().run_until_cancelled_owned(run(call.clone()));
            let output = traced(span, output.map(|it| it.ok_or(AgentCodeFailure::Cancelled)));
            async { FinishedCall { call, result: output.await, used_state: BTreeSet::new() } }
        };
        let running = calls.into_iter().map(start).collect();
        self.finish_calls(running).await
    }

    /// Commits each result as it comes. The other tools are polled during a commit, since a tool may
    /// hold or be queued for a connection that the commit needs.
    async fn collect_results(
        &mut self,
        mut running: FuturesUnordered<impl Future<Output = FinishedCall>>,
    ) -> Result<(), Error> {
        let mut ended = Vec::new();
        loop {
            if ended.is_empty() {
                let next =
                    self.log.cancelling_on_write(&self.observer.cancellation, running.next());
                let Some(next) = next.await else { return Ok(()) };
                ended.push(next);
            }
            for FinishedCall { call, result, used_state } in std::mem::take(&mut ended) {
                // A result is committed with every state value that its tool used, even if another tool set
                // the value.
                self.log
                    .draft
                    .save_state(&self.evaluator.live_state, |name| used_state.contains(name));
                self.stage_result(&call, result);
            }
            let mut commit = pin!(self.log.commit());
            poll_fn(|task| {
                let committed = commit.as_mut().poll(task);
                while committed.is_pending()
                    && let Poll::Ready(Some(next)) = running.poll_next_unpin(task)
                {
                    ended.push(next);
                }
                committed
            })
            .await?;
        }
    }

    fn stage_result(&mut self, call: &ToolCall, result: Result<ToolOutput, AgentCodeFailure>) {
        let failure = match result {
            Ok(output) => return self.stage_progress(call, review::finished(output)),
            Err(failure) => failure,
        };
        let told = match &failure {
            // The call gets its result when the turn ends.
            AgentCodeFailure::Cancelled => return,
            // The error's causes are omitted: they come from drivers and servers, and may quote a password.
            AgentCodeFailure::Failed(error) => error.to_string(),
            AgentCodeFailure::Panicked => "The tool crashed; its outcome is unknown.".into(),
            AgentCodeFailure::TimedOut(limit) => {
                format!("The tool was stopped after {limit:?}; its outcome is unknown.")
            }
        };
        let work = FailedWork::Tool(call.clone());
        faults::report(&self.log.session, &self.log.draft, work, failure.into_cause());
        self.stage_progress(call, review::finished(ToolOutput::error(told)));
    }

    pub(crate) fn stage_progress(&mut self, call: &ToolCall, progress: ToolProgress) {
        if let ToolProgress::Finished(output) = &progress {
            self.observer.tell(|| {
                let mut told = output.clone();
                told.full_output = None;
                TurnEvent::ToolFinished(call.clone(), self.log.draft.secrets.redact(told))
            });
        }
        self.log.draft.advance_tool(&call.id, progress);
    }
}

async fn traced(
    span: Span,
    tool: impl Future<Output = Result<ToolOutput, AgentCodeFailure>>,
) -> Result<ToolOutput, AgentCodeFailure> {
    let result = tool.instrument(span.clone()).await;
    match &result {
        Ok(output) if !output.is_error => {}
        Err(AgentCodeFailure::Cancelled) => spans::record_error(&span, "cancelled"),
        Err(AgentCodeFailure::TimedOut(_)) => spans::record_error(&span, "timeout"),
        _ => spans::record_error(&span, "tool_error"),
    }
    result
}
