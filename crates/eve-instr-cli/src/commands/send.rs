//! `send`: one turn, to its reply or until it parks.

use anyhow::{Result, bail};
use eve_instr_model::{Caller, DeliveryId, SessionId};
use eve_instr_runtime::{
    Answer, Error, Outcome, RunningTurn, Session, SessionStatus, WaitingCall, WaitingFor,
};
use serde_json::json;

use super::watch::watch;
use crate::{
    args::{Format, InputArgs, TurnArgs},
    exit::TurnFailed,
    project::{Access, Project},
    sender::Sender,
    ui::{self, Level},
};

/// Run one turn, and print the reply
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  eve-instr send --caller c-17 --attr plan=gold \"Where is my order?\"\n  \
        eve-instr send --continue - < question.txt"
)]
pub(crate) struct Args {
    #[command(flatten)]
    turn: TurnArgs,
    /// Makes the command safe to repeat: one id takes effect once per session
    #[arg(long, value_name = "ID", requires = "existing")]
    delivery_id: Option<DeliveryId>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    input: InputArgs,
}

pub(super) async fn run(
    project: &Project,
    Args { ref turn, delivery_id, format, input }: Args,
) -> Result<()> {
    let runtime = project.connected(&project.load()?, Access::Create).await?;
    let session = project.session_for(&runtime, turn).await?;
    let mut delivery = Sender::new(turn, &session).await?.delivery_of(input)?;
    if let Some(id) = delivery_id {
        delivery = delivery.id(id);
    }
    if turn.session.is_none() {
        ui::say(Level::Note, format!("session {}", session.id()));
    }
    finish(project, &session, session.send(delivery), format).await
}

/// A stored session, with the agent and its model.
pub(super) async fn connect(project: &Project, id: SessionId) -> Result<Session> {
    let runtime = project.connected(&project.load()?, Access::Existing).await?;
    Ok(project.session(&runtime, id))
}

pub(super) async fn awaiting_approval(session: &Session) -> Result<Vec<WaitingCall>, Error> {
    let SessionStatus::Parked(mut calls) = session.view().await?.status else {
        return Ok(Vec::new());
    };
    calls.retain(|waiting| waiting.waiting_for == WaitingFor::Approval);
    Ok(calls)
}

/// The calls that a decision is on: `call`, or else all that wait for one. There must be some.
pub(super) async fn to_decide(session: &Session, call: Option<&str>) -> Result<Vec<WaitingCall>> {
    let mut asked = awaiting_approval(session).await?;
    asked.retain(|waiting| call.is_none_or(|id| id == waiting.call.id));
    if asked.is_empty() {
        let which = call.map(|id| format!(" `{id}`")).unwrap_or_default();
        let view = session.view().await?;
        let can_go_on = view.is_stranded || view.status == SessionStatus::Open;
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
    match note {
        _ if approve => Answer::Approve { call, by },
        Some(note) => Answer::DenyWithNote { call, by, note },
        None => Answer::Deny { call, by },
    }
}

/// Shows the turn. One that parks ends the command as a session that was parked before does.
pub(super) async fn finish(
    project: &Project,
    session: &Session,
    turn: RunningTurn,
    format: Format,
) -> Result<()> {
    let (outcome, usage) = watch(project, turn, format).await?;
    let id = session.id().clone();
    let error = match outcome {
        Ok(Outcome::Replied(reply)) if format.json => {
            return ui::print_json(&json!({ "session": id, "reply": reply }));
        }
        Ok(Outcome::Replied(_)) => return Ok(()),
        Ok(Outcome::Parked(calls)) => Error::Parked { session: id.clone(), calls },
        Err(error) => {
            if matches!(error, Error::Parked { .. }) {
                ui::say(Level::Note, "Nothing was sent, since an earlier turn is parked.");
            }
            error
        }
    };
    let may_pass = matches!(
        error,
        Error::Model(_)
            | Error::Resolver { .. }
            | Error::ResolverTimedOut { .. }
            | Error::StepLimit(_)
    );
    let is_stranded = may_pass && session.view().await.is_ok_and(|view| view.is_stranded);
    bail!(TurnFailed { session: id, error, usage, is_stranded })
}
