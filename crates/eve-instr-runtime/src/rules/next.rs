//! What an open turn does now.

use std::sync::Arc;

use eve_instr_model::{CallOptions, Message, ModelProfile, ToolCall, journal::Shortening};

use super::{
    CallStatus, OpenCall, State,
    turn_state::LastWord,
    window::{self, Cut, Efforts, Room, WindowSettings},
};
use crate::{Error, ModelError, WaitingCall};

/// What stays the same while one process runs a turn.
pub(crate) struct TurnRules {
    pub(crate) model: Arc<ModelProfile>,
    /// Those of the runtime and the agent, without headers. The turn's own lie over them.
    pub(crate) options: CallOptions,
    pub(crate) window: WindowSettings,
    pub(crate) max_steps: u32,
}

/// What this process has done towards the next model call. None of it is stored, so a process that
/// takes the turn over starts afresh.
#[derive(Default)]
pub(crate) struct Progress {
    /// Whether the resolvers have run since the latest reply.
    pub(crate) is_resolved: bool,
    pub(crate) efforts: Efforts,
}

#[derive(Debug)]
pub(crate) enum Action {
    /// Decide which of these calls, new or just approved, may run.
    Review(Vec<OpenCall>),
    /// Run these calls, whose start is staged.
    RunTools(Vec<ToolCall>),
    /// Wait for answers to these calls.
    Park(Vec<WaitingCall>),
    /// Run the resolvers, and bring the prompt in line with them.
    Resolve,
    /// Show less of these tool results.
    Shorten(Vec<Shortening>),
    /// Take the records at these indexes out of history.
    Forget(Vec<usize>),
    /// Replace older history with a summary.
    Summarize(Cut),
    /// Call the model, with this limit on its reply in place of the usual one.
    Call { reply_limit: Option<u64> },
    /// Put something in place of a reply, since the tools have given the whole answer.
    Fill,
    /// End the turn with this reply.
    Complete { text: String, truncated: bool },
    /// End the turn with no reply.
    Fail(Error),
}

pub(crate) fn next(state: &State, progress: &Progress, rules: &TurnRules) -> Action {
    let Some(turn) = state.open_turn() else { return Action::Fail(Error::Cancelled) };
    let undecided: Vec<_> =
        turn.calls_that_are(&[CallStatus::Proposed, CallStatus::Approved]).cloned().collect();
    if !undecided.is_empty() {
        return Action::Review(undecided);
    }
    let started: Vec<_> =
        turn.calls_that_are(&[CallStatus::Started]).map(|open| open.call.clone()).collect();
    if !started.is_empty() {
        return Action::RunTools(started);
    }
    let waiting = turn.waiting();
    if !waiting.is_empty() {
        return Action::Park(waiting);
    }
    match turn.last_word {
        Some(LastWord::Reply { truncated }) => {
            let text = state.history().last().map(Message::text).unwrap_or_default();
            return Action::Complete { text: text.into(), truncated };
        }
        Some(LastWord::Filler) => {
            return Action::Complete { text: String::new(), truncated: false };
        }
        Some(LastWord::Results) if state.prompt.options.reply_schema.is_none() => {
            return Action::Fill;
        }
        Some(LastWord::Results) | None => {}
    }
    if turn.steps >= rules.max_steps {
        return Action::Fail(Error::StepLimit(rules.max_steps));
    }
    if !progress.is_resolved {
        return Action::Resolve;
    }
    match window::plan(state, &rules.window, &progress.efforts) {
        Room::Enough { reply_limit } => Action::Call { reply_limit },
        Room::Shorten(results) => Action::Shorten(results),
        Room::Forget(records) => Action::Forget(records),
        Room::Summarize(cut) => Action::Summarize(cut),
        Room::Lacking(misfit) => Action::Fail(Error::DoesNotFit(misfit)),
        Room::Refused(refusal) => Action::Fail(ModelError::Overflow(refusal).into()),
    }
}
