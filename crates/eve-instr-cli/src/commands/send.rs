//! `send` and `resume`: one turn, to its reply or until it parks.

use anyhow::{Result, bail};
use eve_instr_model::{Caller, DeliveryId, SessionId};
use eve_instr_runtime::{
    Answer, Error, Outcome, RunningTurn, Session, SessionStatus, WaitingCall, WaitingFor,
};
use serde_json::json;

use super::watch::watch;
use crate::{
    args::{self, Decision, Format, TurnArgs},
    input::PipedText,
    project::{Access, Project},
    ui::{self, Level, text},
};

pub(super) async fn send(
    project: &Project,
    turn: &TurnArgs,
    id: Option<DeliveryId>,
    text: String,
    format: Format,
) -> Result<()> {
    let runtime = project.connected(Project::agent(&project.load()?)?, Access::Create).await?;
    let session = project.session_for(&runtime, turn).await?;
    let delivery = turn.delivery(&PipedText::or_argument(text)?);
    if turn.session.is_none() {
        ui::say(Level::Note, format!("session {}", session.id()));
    }
    finish(&session, session.send(id.into_iter().fold(delivery, |d, id| d.id(id))), format).await
}

pub(super) async fn resume(
    project: &Project,
    id: SessionId,
    Decision { approve, deny, call, caller }: &Decision,
    format: Format,
) -> Result<()> {
    let session = connect(project, id).await?;
    let mut answers = Vec::new();
    if *approve || *deny {
        let mut asked = awaiting_approval(&session).await?;
        asked.retain(|waiting| call.as_deref().is_none_or(|id| id == waiting.call.id.as_str()));
        if asked.is_empty() {
            let which = call.as_ref().map(|id| format!(" `{id}`")).unwrap_or_default();
            bail!("no call{which} of session `{}` waits for approval", session.id());
        }
        for waiting in &asked {
            let verb = if *approve { "Approving" } else { "Denying" };
            let call = text::one_line(&text::tool_call(&waiting.call));
            ui::say(Level::Note, format!("{verb} {call}"));
            answers.push(decide(waiting, *approve, args::caller(caller.as_deref())));
        }
    }
    finish(&session, session.resume(answers), format).await
}

/// A stored session, with the agent and its model.
pub(super) async fn connect(project: &Project, id: SessionId) -> Result<Session> {
    let runtime = project.connected(Project::agent(&project.load()?)?, Access::Existing).await?;
    Ok(project.session(&runtime, id))
}

pub(super) async fn awaiting_approval(session: &Session) -> Result<Vec<WaitingCall>, Error> {
    let SessionStatus::Parked(mut calls) = session.view().await?.status else {
        return Ok(Vec::new());
    };
    calls.retain(|waiting| waiting.waiting_for == WaitingFor::Approval);
    Ok(calls)
}

pub(super) fn decide(waiting: &WaitingCall, approve: bool, by: Caller) -> Answer {
    let call = waiting.call.id.clone();
    if approve { Answer::Approve { call, by } } else { Answer::Deny { call, by } }
}

/// Shows the turn. One that parks ends the command as a session that was parked before does.
pub(super) async fn finish(session: &Session, turn: RunningTurn, format: Format) -> Result<()> {
    let outcome = watch(turn, format).await.inspect_err(|error| {
        if matches!(error.downcast_ref(), Some(Error::Parked { .. })) {
            ui::say(Level::Note, "Nothing was sent, since an earlier turn is parked.");
        }
    })?;
    if format.json {
        ui::print_json(&match &outcome {
            Outcome::Replied(reply) => json!({ "session": session.id(), "reply": reply }),
            Outcome::Parked(calls) => json!({ "session": session.id(), "parked": calls }),
        })?;
    }
    match outcome {
        Outcome::Replied(_) => Ok(()),
        Outcome::Parked(calls) => bail!(Error::Parked { session: session.id().clone(), calls }),
    }
}
