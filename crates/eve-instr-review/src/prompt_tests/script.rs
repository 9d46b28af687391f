//! Plays one turn, with a step's `replies` standing in for the model, the tools and the approver.

use std::collections::{BTreeMap, HashMap, VecDeque};

use eve_instr_loader::Diagnostic;
use eve_instr_model::{Caller, History, Part, ToolCall};
use eve_instr_runtime::{
    Answer, Delivery, Error, FailureKind, ModelError, ModelStep, Outcome, Reply, Session, Step,
    ToolStep, WaitingCall, WaitingFor,
};

use super::{
    Surroundings,
    problems::problem,
    scenario::{self, ScenarioCaller, ScriptedReply},
};

/// Why a turn did not end in a reply.
pub(super) enum TurnFailure {
    Failed(Error),
    /// The turn needed something that the script lacks, or did not do something that the script expects.
    OffScript(Diagnostic),
}

fn off_script(message: impl Into<String>, fix: &str) -> TurnFailure {
    TurnFailure::OffScript(problem(message).fix(fix))
}

impl From<Error> for TurnFailure {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// The progress of one turn through its step's `replies`.
pub(super) struct TurnScript<'a> {
    step: &'a scenario::Step,
    surroundings: &'a Surroundings,
    replies: VecDeque<&'a ScriptedReply>,
    /// The calls of the latest reply that have not run, by id.
    proposed: BTreeMap<String, &'a ScriptedReply>,
    /// The number of tool calls so far in the scenario, from which call ids are made.
    tool_calls: &'a mut usize,
    pub(super) model_calls: usize,
    pub(super) decisions: HashMap<String, bool>,
}

impl<'a> TurnScript<'a> {
    pub(super) fn new(
        step: &'a scenario::Step,
        surroundings: &'a Surroundings,
        tool_calls: &'a mut usize,
    ) -> Self {
        let repeated =
            |reply: &'a ScriptedReply| std::iter::repeat_n(reply, reply.times.unwrap_or(1));
        Self {
            step,
            surroundings,
            replies: step.replies.iter().flat_map(repeated).collect(),
            proposed: BTreeMap::new(),
            tool_calls,
            model_calls: 0,
            decisions: HashMap::new(),
        }
    }

    pub(super) async fn play(
        &mut self,
        session: &Session,
        delivery: Delivery,
    ) -> Result<(), TurnFailure> {
        let mut step = session.begin(delivery).await?;
        loop {
            step = match step {
                Step::Model(call) => self.reply(call).await?,
                Step::Tools(calls) => self.run(calls).await?,
                Step::Done(Outcome::Parked(waiting)) => {
                    let may_stay_parked = self.step.parks && self.replies.is_empty();
                    let mut answers = Vec::new();
                    for call in &waiting {
                        match self.decide(call) {
                            Err(_) if may_stay_parked => {}
                            answer => answers.push(answer?),
                        }
                    }
                    if answers.is_empty() {
                        self.proposed.retain(|id, _| waiting.iter().all(|it| it.call.id != *id));
                        // The model is told no result until every call of the reply has one.
                        self.check_results_were_used(&History::default())?;
                        return Ok(());
                    }
                    session.begin_resumed(answers).await?
                }
                Step::Done(Outcome::Replied(_)) if self.step.parks => {
                    return Err(off_script(
                        "it has `parks = true`, and did not park",
                        "put the tool's approval right, or remove `parks`",
                    ));
                }
                Step::Done(Outcome::Replied(_)) if self.replies.is_empty() => return Ok(()),
                Step::Done(Outcome::Replied(_)) => {
                    return Err(off_script(
                        "the turn ended before all of its replies were used",
                        "a reply with no tool call ends a turn; give the rest to another step",
                    ));
                }
            };
        }
    }

    async fn reply(&mut self, call: ModelStep) -> Result<Step, TurnFailure> {
        self.check_results_were_used(&call.prompt().messages)?;
        self.model_calls += 1;
        self.surroundings.pass_seconds(1);
        let Some(scripted) = self.replies.pop_front() else {
            return Ok(call.reply(Reply::text("ok")).await?);
        };
        if let Some(status) = scripted.status {
            let message = format!("the model answered with status {status}");
            let mut failure = ModelError::new(FailureKind::of_status(status), message);
            failure.status = Some(status);
            return Ok(call.fail(failure).await?);
        }
        let mut reply = scripted.text.as_ref().map(Reply::text).unwrap_or_default();
        for scripted in scripted.calls() {
            *self.tool_calls += 1;
            let id = call_id(*self.tool_calls);
            self.proposed.insert(id.clone(), scripted);
            let name = scripted.tool.clone().unwrap_or_default();
            reply.parts.push(Part::ToolCall(ToolCall {
                id,
                name,
                arguments: scripted.arguments(),
            }));
        }
        Ok(call.reply(reply).await?)
    }

    /// Fails if a pinned result was never used, as when the tool is gone or its schema refused the input.
    fn check_results_were_used(&mut self, history: &History) -> Result<(), TurnFailure> {
        for (id, call) in std::mem::take(&mut self.proposed) {
            self.check_it_was_asked_about(&id, call)?;
            if let (Some(tool), Some(_)) = (&call.tool, &call.result) {
                let mut results = history.iter().rev().filter_map(|said| said.tool_result());
                let instead = match results.find(|(call, _)| *call == id) {
                    Some((_, told)) => format!("the model was told: {}", told.text),
                    None => "its call was refused".into(),
                };
                return Err(off_script(
                    format!("`{tool}` has a `result`, and {instead}"),
                    "put the call right, or remove its `result` if this is what should happen",
                ));
            }
        }
        Ok(())
    }

    fn check_it_was_asked_about(&self, id: &str, call: &ScriptedReply) -> Result<(), TurnFailure> {
        match &call.tool {
            Some(tool) if call.approve.is_some() && !self.decisions.contains_key(id) => {
                Err(off_script(
                    format!("`{tool}` has `approve`, and nobody was asked"),
                    "put the call or the tool's approval right, or remove `approve`",
                ))
            }
            _ => Ok(()),
        }
    }

    async fn run(&mut self, mut step: ToolStep) -> Result<Step, TurnFailure> {
        let refusal = |tool: &str, fix: &str| {
            off_script(format!("tool `{tool}` is not pinned, and did not run"), fix)
        };
        let (mut outputs, mut live) = (HashMap::new(), None);
        for ToolCall { id, name, .. } in step.calls().to_vec() {
            let scripted = self.proposed.remove(&id);
            scripted.map_or(Ok(()), |call| self.check_it_was_asked_about(&id, call))?;
            for (name, value) in scripted.iter().flat_map(|call| &call.state.0) {
                step.set_state(name, value.clone())
                    .map_err(|why| off_script(why.to_string(), "put the call's `state` right"))?;
            }
            if let Some(output) = scripted.and_then(ScriptedReply::output) {
                outputs.insert(id, output);
            } else if self.surroundings.is_live() || scripted.is_some_and(|call| call.live) {
                live = Some(name);
            } else {
                return Err(refusal(
                    &name,
                    "give its call a `result`, or `live = true` to run the tool",
                ));
            }
        }
        match live {
            None => Ok(step.run_with(|call| std::future::ready(outputs[&call.id].clone())).await?),
            Some(_) if outputs.is_empty() => Ok(step.run().await?),
            Some(tool) => Err(refusal(&tool, "pin all the `calls` of one reply, or none of them")),
        }
    }

    /// Answers an approval request. A pinned result implies approval, and a live call needs `approve`.
    fn decide(
        &mut self,
        WaitingCall { call, waiting_for, .. }: &WaitingCall,
    ) -> Result<Answer, TurnFailure> {
        let scripted = self.proposed.get(&call.id).filter(|_| *waiting_for == WaitingFor::Approval);
        let Some(&scripted) = scripted else {
            return Err(off_script(
                format!("`{}` waits for an answer that no reply gives", call.name),
                "pin it, or leave out what leads to it",
            ));
        };
        let Some(approved) = scripted.approve.or(scripted.output().map(|_| true)) else {
            let fix = "give its call a `result`, or say `approve = true` or `approve = false`; \
                `parks = true` on the step leaves the call waiting";
            return Err(off_script(format!("`{}` needs approval", call.name), fix));
        };
        let person = scripted.approver.as_ref().or(self.step.caller.as_ref());
        let (call, by) =
            (call.id.clone(), person.map_or(Caller::new("approver"), ScenarioCaller::caller));
        self.decisions.insert(call.clone(), approved);
        Ok(match approved {
            true => Answer::Approve { call, by },
            false => Answer::Deny { call, by, note: scripted.note.clone() },
        })
    }
}

/// The id of a scenario's `number`th tool call, counted from 1.
pub(super) fn call_id(number: usize) -> String {
    format!("call_{number}")
}
