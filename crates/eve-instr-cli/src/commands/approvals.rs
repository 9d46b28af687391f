//! Tool calls that wait for approval, and the decision to approve or deny them.

use anyhow::{Result, bail};
use eve_instr_model::Caller;
use eve_instr_runtime::{Answer, Session, SessionStatus, WaitingCall, WaitingFor};

/// A person's decision on a tool call that needs approval.
pub(super) enum Decision {
    Approve,
    /// Holds the reason for the denial, which may be empty.
    Deny(String),
}

impl Decision {
    pub(super) fn new(approve: bool, note: Option<String>) -> Self {
        if approve { Self::Approve } else { Self::Deny(note.unwrap_or_default()) }
    }

    pub(super) fn answer(&self, waiting: &WaitingCall, by: Caller) -> Answer {
        let call = waiting.call.id.clone();
        match self {
            Self::Approve => Answer::Approve { call, by },
            Self::Deny(note) => Answer::Deny { call, by, note: note.clone() },
        }
    }
}

pub(super) fn needs_approval(waiting: &WaitingCall) -> bool {
    waiting.waiting_for == WaitingFor::Approval
}

/// Returns the tool calls that need approval, or only the call with the id `call` if that is given. Fails if
/// there is no such call.
pub(super) async fn to_decide(session: &Session, call: Option<&str>) -> Result<Vec<WaitingCall>> {
    let view = session.view().await?;
    let mut asked = view.waiting;
    asked.retain(|waiting| needs_approval(waiting) && call.is_none_or(|id| id == waiting.call.id));
    if asked.is_empty() {
        let which = call.map(|id| format!(" `{id}`")).unwrap_or_default();
        let can_go_on = view.is_stranded
            || matches!(view.status, SessionStatus::Interrupted | SessionStatus::Running);
        let advice = if can_go_on { "; `resume` with no decision carries its turn on" } else { "" };
        bail!("no call{which} of session `{}` waits for approval{advice}", session.id());
    }
    Ok(asked)
}
