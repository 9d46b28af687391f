//! `sessions`: finding sessions.

use anyhow::Result;
use console::Alignment::Left;
use eve_instr_store::SessionSummary;

use crate::{
    args::Format,
    project::Project,
    ui::{self, Level, table::table, text},
};

/// List sessions, latest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  eve-instr sessions --json")]
pub(crate) struct Args {
    #[command(flatten)]
    format: Format,
}

pub(super) async fn run(project: &Project, Args { format }: Args) -> Result<()> {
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
