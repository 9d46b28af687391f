//! `history` and `sessions`: what is stored.

use anyhow::Result;
use console::Alignment::Left;
use eve_instr_model::{Origin, SessionId};
use eve_instr_runtime::{Session, SessionStatus};
use eve_instr_store::SessionSummary;
use serde::Serialize;

use crate::{
    args::Format,
    project::Project,
    ui::{self, Level, prompt::PromptReport, table::table, text},
};

pub(super) async fn history(session: &Session, format: Format) -> Result<()> {
    #[derive(Serialize)]
    struct Report<'a> {
        session: &'a SessionId,
        predecessor: &'a Option<SessionId>,
        status: &'a SessionStatus,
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
        let (session, predecessor, status) = (session.id(), &view.predecessor, &view.status);
        let removed_instructions = &view.removed_instructions;
        return ui::print_json(&Report {
            session,
            predecessor,
            status,
            turns,
            tokens,
            removed_instructions,
            prompt,
        });
    }
    let turns = text::count(turns, "turn");
    let mut footer = format!("Session {}: {turns}, about {tokens} tokens.", session.id());
    match &view.status {
        SessionStatus::Idle if view.is_stranded => {
            footer += "\nIts last turn failed part-way, and `eve-instr resume` carries it on.";
        }
        SessionStatus::Idle => {}
        SessionStatus::Open => {
            footer += "\nIts last turn is running, or waits for `eve-instr resume`."
        }
        SessionStatus::Parked(calls) => {
            footer.extend(
                calls.iter().map(|call| format!("\nParked: {}.", text::waiting_call(call))),
            );
        }
    }
    footer += &text::removed_instructions(&view.removed_instructions);
    Ok(ui::print(&(prompt.render() + &ui::paragraph(&footer)))?)
}

pub(super) async fn sessions(project: &Project, format: Format) -> Result<()> {
    let sessions = project.sessions(&project.stored().await?).await?;
    if format.json {
        return ui::print_json(&sessions);
    }
    if sessions.is_empty() {
        ui::say(Level::Note, "There are no sessions yet; `eve-instr send` starts one.");
        return Ok(());
    }
    let rows = sessions.iter().map(|SessionSummary { session, created, updated }| {
        [session.to_string(), text::local_time(*updated), text::local_time(*created)]
    });
    Ok(ui::print(&table([("Session", Left), ("Updated", Left), ("Started", Left)], rows))?)
}
