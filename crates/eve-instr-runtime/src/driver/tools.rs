//! The tool calls of a turn: deciding which may run, and running them.

use eve_instr_model::{
    AgentTool, Approval, ToolCall, ToolOutput, journal::ToolProgress, limits::TOOL_RESULT_BYTES,
};
use futures_util::{StreamExt, stream::FuturesUnordered};
use tracing::Instrument;

use super::{
    Turn,
    guard::{Failure, describe, guarded},
};
use crate::{
    Error, Step, TurnEvent,
    rules::{CallStatus, SKILL_TOOL},
};

impl Turn {
    /// Stages what becomes of each call that is new or has just been approved.
    pub(super) async fn review_calls(&mut self) -> Result<(), Error> {
        let calls = self.log.state().open_turn().map(|turn| turn.calls.clone()).unwrap_or_default();
        let mut reviewed = Vec::new();
        for open in calls {
            if matches!(open.status, CallStatus::Proposed | CallStatus::Approved) {
                let progress = self.review(&open.call, open.status == CallStatus::Approved).await?;
                reviewed.push((open.call, progress));
            }
        }
        // Nothing is marked as started until no review can fail any more.
        for (call, progress) in reviewed {
            if !matches!(progress, ToolProgress::Asked { .. }) {
                self.observer.tell(|| TurnEvent::ToolCalled(call.clone()));
            }
            self.stage_progress(&call, progress);
        }
        Ok(())
    }

    async fn review(&mut self, call: &ToolCall, approved: bool) -> Result<ToolProgress, Error> {
        let refuse = |reason: String| Ok(ToolProgress::Finished(ToolOutput::error(reason)));
        let name = &call.name;
        let state = self.log.state();
        let Some(offered) = state.prompt.tools.specs().iter().find(|spec| spec.name == *name)
        else {
            return refuse(format!("There is no tool `{name}`."));
        };
        if name == SKILL_TOOL {
            let skills = match &self.resolved {
                Some(resolved) => resolved.skills.clone(),
                None => self.evaluator.skills(&mut self.log.draft).await?,
            };
            return Ok(ToolProgress::Finished(within_limit(skills.load(&call.arguments))));
        }
        let tool = match self.evaluator.deployment.tool(name).filter(|tool| tool.spec() == offered)
        {
            Some(AgentTool::Local(tool)) if !approved => tool,
            Some(_) => return Ok(ToolProgress::Started),
            None => return refuse(format!("`{name}` changed after this call, which did not run.")),
        };
        let policy = tool.approval(call, self.evaluator.tool_context(state, name));
        match guarded(policy, self.evaluator.resolver_timeout(), &self.observer.cancellation).await
        {
            Ok(Approval::NotNeeded) => Ok(ToolProgress::Started),
            Ok(Approval::AskOnce) if state.approved_tools.contains(name) => {
                Ok(ToolProgress::Started)
            }
            Ok(Approval::AskOnce) => Ok(ToolProgress::Asked { once: true }),
            Ok(Approval::Denied(reason)) => refuse(format!("This call did not run: {reason}")),
            Err(Failure::Cancelled) => Err(Error::Cancelled),
            Ok(Approval::Ask) | Err(_) => Ok(ToolProgress::Asked { once: false }),
        }
    }

    pub(super) fn started_calls(&self) -> Vec<ToolCall> {
        let calls = self.log.state().open_turn().into_iter().flat_map(|turn| &turn.calls);
        let started = calls.filter(|open| open.status == CallStatus::Started);
        started.map(|open| open.call.clone()).collect()
    }

    /// Runs `calls` side by side, and commits each result as it comes.
    pub(crate) async fn run_tools(
        mut self: Box<Self>,
        calls: Vec<ToolCall>,
    ) -> Result<Step, Error> {
        let limit = self.log.session.shared.options.tool_timeout;
        let cancellation = self.observer.cancellation.clone();
        let mut running = FuturesUnordered::new();
        for call in calls {
            let Some(AgentTool::Local(tool)) = self.evaluator.deployment.tool(&call.name).cloned()
            else {
                self.stage_progress(&call, ToolProgress::Delegated);
                continue;
            };
            let ctx = self.evaluator.tool_context(self.log.state(), &call.name);
            let span = tracing::info_span!(
                "execute_tool",
                gen_ai.operation.name = "execute_tool",
                gen_ai.tool.name = call.name,
                gen_ai.tool.call.id = call.id,
            );
            let cancellation = &cancellation;
            running.push(async move {
                let result =
                    guarded(tool.call(&call, ctx), limit, cancellation).instrument(span).await;
                (call, result)
            });
        }
        while let Some((call, result)) = running.next().await {
            let output = match result {
                Ok(text) => ToolOutput::ok(text),
                Err(Failure::Cancelled) => continue,
                Err(Failure::Failed(error)) => ToolOutput::error(describe(&*error)),
                Err(Failure::Panicked) => {
                    ToolOutput::error("The tool crashed; its outcome is unknown.")
                }
                Err(Failure::TimedOut(limit)) => ToolOutput::error(format!(
                    "The tool was stopped after {limit:?}; its outcome is unknown."
                )),
            };
            self.record_result(&call, output).await?;
        }
        if cancellation.is_cancelled() {
            return Err(self.fail(Error::Cancelled).await);
        }
        self.advance().await
    }

    pub(crate) async fn record_result(
        &mut self,
        call: &ToolCall,
        output: ToolOutput,
    ) -> Result<(), Error> {
        self.stage_progress(call, ToolProgress::Finished(within_limit(output)));
        self.log.commit().await
    }

    pub(crate) fn stage_progress(&mut self, call: &ToolCall, progress: ToolProgress) {
        if let ToolProgress::Finished(output) = &progress {
            self.observer.tell(|| TurnEvent::ToolFinished(call.clone(), output.clone()));
        }
        self.log.draft.advance_tool(&call.id, progress);
    }
}

pub(super) fn within_limit(output: ToolOutput) -> ToolOutput {
    match output.text.len() {
        ..=TOOL_RESULT_BYTES => output,
        bytes => ToolOutput::error(format!(
            "The tool ran, but its result has {bytes} bytes, over the limit of {TOOL_RESULT_BYTES}."
        )),
    }
}
