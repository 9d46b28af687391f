//! Stepping a turn, for programs that have a model loop of their own.

use eve_instr_model::{
    Caller, JsonText, ModelProfile, Origin, StateError, ToolCall, ToolOutput, journal::ToolProgress,
};
use tracing::Span;

use crate::{
    Error, ModelError, Outcome, Prompt, Reply,
    checks::check_caller,
    turn::{Turn, spans},
};

/// The next action that a turn needs from the program. Completing a step consumes it and returns the next.
///
/// A step holds its session's lock. Dropping a step counts as a crash: the turn stays open until it is
/// resumed, redelivered or closed by the next delivery.
#[derive(Debug)]
#[must_use = "dropping a step leaves its turn open, as a crash would"]
pub enum Step {
    /// The turn needs a reply to a prompt.
    Model(ModelStep),
    /// The turn needs the results of tool calls.
    Tools(ToolStep),
    /// The turn has replied or parked.
    Done(Outcome),
}

/// A model call that is stored and not yet answered.
#[derive(derive_more::Debug)]
#[must_use = "dropping a step leaves its turn open, as a crash would"]
#[debug("ModelStep({:?})", turn.log.session)]
pub struct ModelStep {
    pub(crate) turn: Box<Turn>,
    pub(crate) prompt: Prompt,
    /// The `chat` span, which lasts until the call is answered.
    pub(crate) span: Span,
}

impl ModelStep {
    /// The prompt to send to the model. Send the same prompt again to retry.
    pub fn prompt(&self) -> &Prompt {
        &self.prompt
    }

    /// The model to send the prompt to. With a dynamic model, it can change from call to call.
    pub fn model(&self) -> &ModelProfile {
        &self.turn.evaluator.rules.model
    }

    /// Records the model's reply.
    pub async fn reply(self, reply: Reply) -> Result<Step, Error> {
        let reply = reply.consistent();
        spans::record_answer(&self.span, Ok(&reply));
        self.into_turn().in_span(|turn| turn.record_reply(Origin::Model, reply)).await
    }

    /// Ends the turn with a reply that a person gave in the model's place.
    pub async fn reply_as(self, person: &Caller, text: &str) -> Result<Step, Error> {
        let origin = Origin::Person { principal_id: person.principal_id.clone() };
        let turn = self.into_turn();
        if let Err(refusal) = check_caller(person, &turn.log.session.secrets) {
            return end_with(turn, refusal).await;
        }
        turn.in_span(|turn| turn.record_reply(origin, Reply::text(text))).await
    }

    /// Records that the model call failed. If a different prompt could succeed, as after a context overflow,
    /// the turn continues with that prompt. Otherwise the turn ends and the error is returned. If you have
    /// shown any text from the failed call, retract it before the next step.
    pub async fn fail(self, mut error: ModelError) -> Result<Step, Error> {
        error.usage = error.usage.map(|usage| usage.consistent());
        self.fail_after(error, false).await
    }

    pub(crate) async fn fail_after(
        self,
        error: ModelError,
        has_streamed: bool,
    ) -> Result<Step, Error> {
        spans::record_answer(&self.span, Err(&error));
        self.into_turn().in_span(|turn| turn.record_failure(error, has_streamed)).await
    }

    /// Ends the turn without a reply.
    pub async fn cancel(self) -> Result<(), Error> {
        cancel(self.into_turn()).await
    }

    /// Drops the prompt's reference to the shared history, so that history can grow without a copy.
    fn into_turn(self) -> Box<Turn> {
        self.turn
    }
}

/// Tool calls that may run, and whose start is stored.
///
/// A call never comes here if it is to a built-in `eve__` tool, names no tool, breaks the tool's
/// schema or waits for approval.
#[derive(derive_more::Debug)]
#[must_use = "dropping a step leaves its turn open, as a crash would"]
#[debug("ToolStep({:?}, {} calls)", turn.log.session, calls.len())]
pub struct ToolStep {
    pub(crate) turn: Box<Turn>,
    pub(crate) calls: Vec<ToolCall>,
}

impl ToolStep {
    /// The calls that have no result yet.
    pub fn calls(&self) -> &[ToolCall] {
        &self.calls
    }

    /// Sets a value of the session's state, as a tool would. It is stored with the next result.
    pub fn set_state(&mut self, name: &str, value: JsonText) -> Result<(), StateError> {
        self.turn.set_state(name, value)
    }

    /// Runs the calls with the agent's own tools, and parks on those of external tools.
    pub async fn run(self) -> Result<Step, Error> {
        self.turn.in_span(|turn| turn.run_tools(self.calls)).await
    }

    /// Runs every call concurrently with `run`. Each result is stored as soon as it is ready. A
    /// cancellation drops the futures, and no timeout applies.
    pub async fn run_with<Run>(self, run: impl Fn(ToolCall) -> Run) -> Result<Step, Error>
    where
        Run: Future<Output = ToolOutput>,
    {
        self.turn.in_span(|turn| turn.run_tools_with(self.calls, run)).await
    }

    /// Parks the turn while the calls run elsewhere. Any process can then resume it with an
    /// [`Answer::Result`](crate::Answer::Result) for each.
    pub async fn park(mut self) -> Result<Step, Error> {
        for call in &self.calls {
            self.turn.stage_progress(call, ToolProgress::Delegated);
        }
        self.turn.in_span(Turn::advance).await
    }

    /// Ends the turn. The model will be told that the outcome of these calls is unknown.
    pub async fn cancel(self) -> Result<(), Error> {
        cancel(self.turn).await
    }
}

/// Ends the turn with `error`, between two steps.
pub(crate) async fn end_with<T>(turn: Box<Turn>, error: Error) -> Result<T, Error> {
    turn.in_span(|turn| async move { Err(turn.fail(error).await) }).await
}

async fn cancel(turn: Box<Turn>) -> Result<(), Error> {
    match end_with(turn, Error::Cancelled).await {
        Err(Error::Cancelled) => Ok(()),
        other => other,
    }
}
