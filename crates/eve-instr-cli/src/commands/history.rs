//! `history`: the messages of a session that the model sees.

use anyhow::Result;
use eve_instr_model::{Origin, SessionId};
use eve_instr_runtime::{Session, SessionStatus, WaitingCall};
use serde::Serialize;

use crate::{
    args::OutputFormat,
    project::Project,
    turn_name::{TurnRef, turn_number},
    ui::{self, prompt::PromptReport, text},
};

/// Show what the model currently sees, or with --all the whole conversation
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  eve-instr history demo\n  eve-instr history demo --all --turn 14"
)]
pub(crate) struct Args {
    /// The session [default: the latest]
    #[arg(value_name = "ID")]
    session: Option<SessionId>,
    /// Show all that was said and done, also before a clear or a summary
    #[arg(long)]
    all: bool,
    /// Show only this turn of the whole conversation, counted from 1
    #[arg(long, value_name = "N|ID")]
    turn: Option<TurnRef>,
    #[command(flatten)]
    format: OutputFormat,
}

pub(crate) async fn run(
    project: &Project,
    Args { session, all, turn, format }: Args,
) -> Result<()> {
    let session = project.stored_session(session).await?;
    if all || turn.is_some() {
        return super::transcript::show(&session, turn_number(turn, &session).await?, format).await;
    }
    show(&session, format).await
}

pub(super) async fn show(session: &Session, format: OutputFormat) -> Result<()> {
    #[derive(Serialize)]
    struct Report<'a> {
        session: &'a SessionId,
        predecessor: &'a Option<SessionId>,
        status: SessionStatus,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        parked: &'a [WaitingCall],
        turns: u64,
        tokens: u64,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        removed_instructions: &'a [Origin],
        #[serde(flatten)]
        prompt: PromptReport<'a>,
    }

    let view = session.view().await?;
    let (prompt, turns, tokens) = (PromptReport::new(&view.prompt), view.turns, view.tokens);
    if format.json {
        let (session, predecessor) = (session.id(), &view.predecessor);
        let removed_instructions = &view.removed_instructions;
        return ui::print_json(&Report {
            session,
            predecessor,
            status: view.status,
            parked: &view.waiting,
            turns,
            tokens,
            removed_instructions,
            prompt,
        });
    }
    let turns = text::counted(turns, "turn");
    let mut footer = format!("Session {}: {turns}, about {tokens} tokens.", session.id());
    match &view.status {
        SessionStatus::Idle if view.is_stranded => {
            footer += "\nIts last turn failed part-way, and `eve-instr resume ID` carries it on.";
        }
        SessionStatus::Idle => {}
        SessionStatus::Running => footer += "\nIts last turn is running.",
        SessionStatus::Interrupted => {
            footer += "\nIts last turn was interrupted, and `eve-instr resume ID` carries it on.";
        }
        SessionStatus::Parked => {
            footer.extend(
                view.waiting.iter().map(|call| format!("\nParked: {}.", text::waiting_call(call))),
            );
        }
    }
    footer += &text::removed_instructions(&view.removed_instructions);
    Ok(ui::print(&(prompt.render() + &ui::paragraph(&footer)))?)
}
