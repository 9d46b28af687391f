//! Taking up the latest turn again, with answers for the calls that it waits for.

use std::sync::Arc;

use eve_instr_model::{
    Caller, ToolOutput,
    journal::{Ending, Entry, ToolProgress, TurnStart},
};

use super::{CallStatus, Draft, OpenCall, State, review};
use crate::{Answer, Error};

const DENIED: &str = "This call was denied by the person who was asked, and did not run.";

impl State {
    /// Whether the latest turn failed or was cancelled with steps that are worth carrying on from.
    pub(crate) fn is_stranded(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| {
            turn.has_reply && matches!(turn.ending, Some(Ending::Failed | Ending::Cancelled))
        })
    }

    /// Whether `answer` approves or denies going on past the agent's limit on usage.
    pub(crate) fn is_limit_answered_by(&self, answer: &Answer) -> bool {
        let request = self.open_turn().and_then(|turn| turn.request_to_continue.as_ref());
        request.is_some_and(|request| request.id == answer.call()) && answer.decision().is_some()
    }

    /// The call that `answer` is for, if it waits for one of that kind.
    pub(crate) fn call_awaiting(&self, answer: &Answer) -> Result<&OpenCall, Error> {
        let is_awaited = |open: &&OpenCall| match answer {
            Answer::Result { .. } => open.status == CallStatus::Delegated,
            Answer::Approve { .. } | Answer::Deny { .. } | Answer::DenyWithNote { .. } => {
                matches!(open.status, CallStatus::Asked { .. })
            }
        };
        let open = self.open_turn().and_then(|turn| turn.call(answer.call()));
        open.filter(is_awaited).ok_or_else(|| Error::NotWaiting(answer.call().into()))
    }
}

impl Draft {
    /// The start of the turn that can be resumed, which is reopened if it had ended.
    pub(crate) fn reopen(&mut self) -> Option<Arc<TurnStart>> {
        if self.state().is_stranded() {
            self.stage(Entry::TurnReopened);
        }
        self.state().open_turn().map(|turn| turn.start.clone())
    }

    pub(crate) fn answer(&mut self, answer: Answer) {
        let is_for_limit = self.state().is_limit_answered_by(&answer);
        match answer {
            Answer::Approve { by, .. } if is_for_limit => self.stage(Entry::LimitLifted(by)),
            _ if is_for_limit => self.end_turn(Ending::Cancelled),
            Answer::Approve { call, by } => {
                self.advance_tool(
                    &call,
                    ToolProgress::Decided { approved: true, by, note: String::new() },
                );
            }
            Answer::Deny { call, by } => self.deny(&call, by, ""),
            Answer::DenyWithNote { call, by, note } => self.deny(&call, by, note.trim()),
            Answer::Result { call, output } => self.advance_tool(&call, review::finished(output)),
        }
    }

    fn deny(&mut self, call: &str, by: Caller, note: &str) {
        let text = match note {
            "" => DENIED.into(),
            // Quoted, so that no note can pass for our own words.
            note => format!(
                "{DENIED} That person, who may not be the user, wrote: {}",
                serde_json::Value::from(note)
            ),
        };
        self.advance_tool(call, ToolProgress::Decided { approved: false, by, note: note.into() });
        self.advance_tool(call, ToolProgress::Finished(ToolOutput::error(text)));
    }
}
