//! Deciding the next step of an open turn.

use std::sync::Arc;

use eve_instr_model::{
    CallOptions, ModelProfile, ToolCall,
    journal::{Ending, Shortening},
};

use super::{
    OpenToolCall, State, ToolCallStatus,
    reply::final_reply,
    window::{self, FitAttempts, HistoryCut, WindowSettings},
};
use crate::{Error, FinalReply, WaitingCall};

/// The model and the settings for a turn's next call.
pub(crate) struct CallRules {
    pub(crate) model: Arc<ModelProfile>,
    /// The options of the runtime, the model and the agent, without headers. The turn's options override
    /// them.
    pub(crate) options: CallOptions,
    pub(crate) window: WindowSettings,
    pub(crate) max_steps: u32,
}

impl CallRules {
    /// These options, overridden by the open turn's options.
    pub(crate) fn options_in(&self, state: &State) -> CallOptions {
        let own = state.open_turn().map(|turn| turn.start.options.clone());
        own.unwrap_or_default().over(&self.options)
    }
}

/// What this process has done towards the next model call. Progress is not stored, so a process that
/// takes the turn over starts afresh.
#[derive(Default)]
pub(crate) struct LocalTurnProgress {
    /// Whether the turn is new, and its start has yet to be staged.
    pub(crate) is_new: bool,
    /// Whether the agent's memory has been asked to capture the completed turn.
    pub(crate) has_tried_capture: bool,
    /// Whether the resolvers have run since the latest reply.
    pub(crate) is_resolved: bool,
    pub(crate) attempts: FitAttempts,
}

#[derive(Debug)]
pub(crate) enum NextStep {
    Stage(StagedWork),
    Act(Action),
}

/// Work that only stages entries, so a preview can do it too.
#[derive(Debug)]
pub(crate) enum StagedWork {
    /// Run the resolvers that begin a turn, and stage its input.
    Start,
    /// Run the resolvers, and update the prompt with their results.
    Resolve,
    /// Shorten these tool results.
    Shorten(Vec<Shortening>),
    /// Take the records at these indexes out of history.
    Forget(Vec<usize>),
    /// Complete the turn with no reply, since its tools have given the whole answer.
    CompleteWithResults,
}

/// Work that needs a commit, and so ends a preview.
#[derive(Debug)]
pub(crate) enum Action {
    /// Decide which of these calls, new or just approved, may run.
    Review(Vec<OpenToolCall>),
    /// Run these calls, whose start is staged.
    RunTools(Vec<ToolCall>),
    /// Wait for answers to these calls.
    Park(Vec<WaitingCall>),
    /// Replace older history with a summary.
    Summarize(HistoryCut),
    /// Call the model. `reply_limit`, if set, overrides the usual limit on the reply.
    Call { reply_limit: Option<u64> },
    /// Let the agent's memory capture the turn, which has completed.
    Capture,
    /// Return this reply of the completed turn, once the request's usage is filled in.
    Finish(FinalReply),
    /// End the turn with no reply.
    Fail(Error),
}

pub(crate) fn next(state: &State, progress: &LocalTurnProgress, rules: &CallRules) -> NextStep {
    if progress.is_new {
        return NextStep::Stage(StagedWork::Start);
    }
    let Some(turn) = state.open_turn() else { return NextStep::Act(after_ending(state, progress)) };
    if turn.is_cancel_requested {
        return NextStep::Act(Action::Fail(Error::Cancelled));
    }
    let undecided: Vec<_> = state.calls_that(ToolCallStatus::needs_review).cloned().collect();
    if !undecided.is_empty() {
        return NextStep::Act(Action::Review(undecided));
    }
    let started: Vec<_> =
        state.calls_that(ToolCallStatus::is_running).map(|open| open.call.clone()).collect();
    if !started.is_empty() {
        return NextStep::Act(Action::RunTools(started));
    }
    let waiting = turn.waiting();
    if !waiting.is_empty() {
        return NextStep::Act(Action::Park(waiting));
    }
    if turn.is_answered_by_tools && state.prompt.options.reply_schema.is_none() {
        return NextStep::Stage(StagedWork::CompleteWithResults);
    }
    if turn.steps >= rules.max_steps {
        return NextStep::Act(Action::Fail(Error::StepLimit(rules.max_steps)));
    }
    if !progress.is_resolved {
        return NextStep::Stage(StagedWork::Resolve);
    }
    window::plan(state, &rules.window, &progress.attempts)
}

fn after_ending(state: &State, progress: &LocalTurnProgress) -> Action {
    let completed = state.turn.as_ref().filter(|turn| turn.ending == Some(Ending::Completed));
    let Some(turn) = completed else { return Action::Fail(Error::Cancelled) };
    if state.owes_capture && !progress.has_tried_capture {
        return Action::Capture;
    }
    Action::Finish(final_reply(&turn.start, state.history().last(), turn.is_truncated))
}
