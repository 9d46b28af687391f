//! Answers for the calls that a parked turn waits for.

use eve_instr_model::{
    Caller,
    journal::{Ending, Entry, ToolProgress},
};

use super::{Draft, OpenToolCall, State, ToolCallStatus, review};
use crate::{Answer, Error, WaitingFor};

const DENIED: &str = "This call was denied by the person who was asked, and did not run.";

impl State {
    /// Whether `answer` approves or denies the request to continue past the agent's usage limit.
    pub(crate) fn is_limit_answered_by(&self, answer: &Answer) -> bool {
        let request = self.open_turn().and_then(|turn| turn.request_to_continue.as_ref());
        request.is_some_and(|request| request.id == answer.call()) && answer.decision().is_some()
    }

    /// The call that `answer` names. Fails unless that call is waiting for this kind of answer.
    pub(crate) fn call_awaiting(&self, answer: &Answer) -> Result<&OpenToolCall, Error> {
        let kind = match answer {
            Answer::Result { .. } => WaitingFor::Result,
            Answer::Approve { .. } | Answer::Deny { .. } => WaitingFor::Approval,
        };
        let is_awaited = |open: &&OpenToolCall| open.status.waiting_for() == Some(kind);
        let open = self.open_turn().and_then(|turn| turn.call(answer.call()));
        open.filter(is_awaited).ok_or_else(|| Error::NotWaiting(answer.call().into()))
    }
}

/// Whether `answers` settle calls without any tool having to be reviewed or run.
pub(crate) fn run_nothing(state: &State, answers: &[Answer]) -> bool {
    !answers.is_empty()
        && !answers.iter().any(|answer| matches!(answer, Answer::Approve { .. }))
        && state.calls_that(ToolCallStatus::needs_review).next().is_none()
}

pub(crate) fn record(draft: &mut Draft, answer: Answer) {
    let is_for_limit = draft.state().is_limit_answered_by(&answer);
    match answer {
        Answer::Approve { by, .. } if is_for_limit => draft.stage(Entry::LimitLifted(by)),
        _ if is_for_limit => draft.end_turn(Ending::Cancelled),
        Answer::Approve { call, by } => {
            draft.advance_tool(
                &call,
                ToolProgress::Decided { approved: true, by, note: String::new() },
            );
        }
        Answer::Deny { call, by, note } => deny(draft, &call, by, note.trim()),
        Answer::Result { call, output } => draft.advance_tool(&call, review::finished(output)),
    }
}

fn deny(draft: &mut Draft, call: &str, by: Caller, note: &str) {
    let text = match note {
        "" => DENIED.into(),
        // Quoted, so that the model cannot mistake the note for the runtime's own text.
        note => format!(
            "{DENIED} That person, who may not be the user, wrote: {}",
            serde_json::Value::from(note)
        ),
    };
    draft.advance_tool(call, ToolProgress::Decided { approved: false, by, note: note.into() });
    draft.advance_tool(call, review::refusal(text));
}
