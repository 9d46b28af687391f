//! `history` and `sessions`: what is stored.

use anyhow::Result;
use console::Alignment::Left;
use eve_instr_model::SessionId;
use eve_instr_runtime::{Session, SessionStatus};
use eve_instr_store::SessionSummary;
use serde::Serialize;
use serde_json::json;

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
        #[serde(flatten)]
        prompt: PromptReport<'a>,
    }

    let view = session.view().await?;
    let (prompt, turns, tokens) = (PromptReport::new(&view.prompt), view.turns, view.tokens);
    if format.json {
        let (session, predecessor, status) = (session.id(), &view.predecessor, &view.status);
        return ui::print_json(&Report { session, predecessor, status, turns, tokens, prompt });
    }
    let turns = text::count(turns, "turn");
    let mut footer = format!("Session {}: {turns}, about {tokens} tokens.", session.id());
    match &view.status {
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
    Ok(ui::print(&(prompt.render() + &ui::paragraph(&footer)))?)
}

pub(super) async fn sessions(project: &Project, format: Format) -> Result<()> {
    let sessions = project.sessions(&project.stored().await?).await?;
    if format.json {
        let item = |SessionSummary { session, created, updated }| json!({ "session": session, "created": created, "updated": updated });
        return ui::print_json(&sessions.into_iter().map(item).collect::<Vec<_>>());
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
