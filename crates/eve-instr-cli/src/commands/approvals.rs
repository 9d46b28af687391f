//! The calls that wait for a person, and that person's answer.

use anyhow::{Result, bail};
use eve_instr_model::Caller;
use eve_instr_runtime::{Answer, Error, Session, SessionStatus, WaitingCall, WaitingFor};

pub(super) async fn awaiting_approval(session: &Session) -> Result<Vec<WaitingCall>, Error> {
    let mut calls = session.view().await?.waiting;
    calls.retain(|waiting| waiting.waiting_for == WaitingFor::Approval);
    Ok(calls)
}

/// The waiting call whose id is `call`, or with no id every call that needs approval. Fails if there
/// is no such call.
pub(super) async fn to_decide(session: &Session, call: Option<&str>) -> Result<Vec<WaitingCall>> {
    let mut asked = awaiting_approval(session).await?;
    asked.retain(|waiting| call.is_none_or(|id| id == waiting.call.id));
    if asked.is_empty() {
        let which = call.map(|id| format!(" `{id}`")).unwrap_or_default();
        let view = session.view().await?;
        let can_go_on = view.is_stranded
            || matches!(view.status, SessionStatus::Interrupted | SessionStatus::Running);
        let advice = if can_go_on { "; `resume` with no decision carries its turn on" } else { "" };
        bail!("no call{which} of session `{}` waits for approval{advice}", session.id());
    }
    Ok(asked)
}

pub(super) fn decide(
    waiting: &WaitingCall,
    approve: bool,
    by: Caller,
    note: Option<String>,
) -> Answer {
    let call = waiting.call.id.clone();
    match approve {
        true => Answer::Approve { call, by },
        false => Answer::Deny { call, by, note: note.unwrap_or_default() },
    }
}
