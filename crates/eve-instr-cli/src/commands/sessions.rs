//! `sessions`: finding sessions.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal},
};

use anyhow::Result;
use console::Alignment::{Left, Right};
use eve_instr_model::{SessionId, Timestamp};
use eve_instr_runtime::{Cursor, FoundSession, SessionPage, SessionStatus};
use eve_instr_store::ListedTenant;
use serde::Serialize;

use crate::{
    args::OutputFormat,
    project::{Project, StoreOpenMode},
    selection::{self, SessionSelection},
    ui::{self, say, table::table, text},
};

/// The most sessions in a terminal's table, unless `--latest` asks for more.
const SCREENFUL: usize = 50;
const CALLER_COLUMNS: usize = 24;

/// Find sessions, latest first
#[derive(clap::Args)]
#[command(
    after_help = "A terminal's table stops at 50 sessions, unless --latest says otherwise.\n\n\
    Examples:\n  eve-instr sessions --status parked --all-tenants\n  \
    eve-instr sessions --caller c-17 --search refund --json"
)]
pub(crate) struct Args {
    #[command(flatten)]
    selection: SessionSelection,
    /// Go on where an earlier list ended
    #[arg(long, value_name = "CURSOR")]
    after: Option<Cursor>,
    #[command(flatten)]
    format: OutputFormat,
}

pub(crate) async fn run(project: &Project, Args { selection, after, format }: Args) -> Result<()> {
    let stored = project.stored(StoreOpenMode::Existing).await?;
    let usual = if io::stdout().is_terminal() && !format.json { SCREENFUL } else { usize::MAX };
    let mut query = selection.query().limit(selection.latest.map_or(usual, Into::into));
    if let Some(cursor) = after {
        query = query.after(cursor);
    }
    let SessionPage { sessions, next, .. } = selection.page(&stored, query).await?;

    let has_others = selection.misses_tenants(&stored).await?;
    if format.json {
        ui::print_json(&sessions.iter().map(SessionRow::of).collect::<Vec<_>>())?;
    } else if !sessions.is_empty() {
        ui::print(&render(&sessions, selection.all_tenants))?;
    } else if selection.has_conditions() || after.is_some() || has_others {
        say!(Note, "No session matches.");
    } else {
        say!(Note, "There are no sessions yet; `eve-instr send` starts one.");
    }
    selection.warn_of_unsearched(&stored).await?;
    if let Some(cursor) = next {
        say!(Hint, "for more, add --after {cursor}");
    }
    if has_others {
        selection::hint_at_all_tenants();
    }
    if selection.all_tenants
        && sessions.iter().any(|it| matches!(it.tenant, ListedTenant::Unnamed(_)))
    {
        say!(Hint, "{}", selection::UNNAMED_TENANT);
    }
    Ok(())
}

fn render(sessions: &[FoundSession], shows_tenants: bool) -> String {
    let row = |found: &FoundSession| {
        [
            text::tenant(&found.tenant),
            found.session.to_string(),
            text::local_time(found.updated),
            found.status.to_string(),
            found.turns.to_string(),
            text::excerpt(found.caller.as_deref().unwrap_or_default(), CALLER_COLUMNS),
            found.title.clone(),
        ]
    };
    let columns = [
        (if shows_tenants { "Tenant" } else { "" }, Left),
        ("Session", Left),
        ("Updated", Left),
        ("Status", Left),
        ("Turns", Right),
        ("Caller", Left),
        ("Title", Left),
    ];
    table(columns, sessions.iter().map(row))
}

#[derive(Serialize)]
struct SessionRow<'a> {
    session: &'a SessionId,
    #[serde(flatten)]
    tenant: BTreeMap<&'static str, String>,
    created: Timestamp,
    updated: Timestamp,
    status: SessionStatus,
    turns: u64,
    caller: &'a Option<String>,
    title: &'a str,
    cursor: String,
}

impl<'a> SessionRow<'a> {
    fn of(found: &'a FoundSession) -> Self {
        let (field, tenant) = selection::tenant_field(&found.tenant);
        Self {
            session: &found.session,
            tenant: tenant.into_iter().map(|tenant| (field, tenant)).collect(),
            created: found.created,
            updated: found.updated,
            status: found.status,
            turns: found.turns,
            caller: &found.caller,
            title: &found.title,
            cursor: found.cursor.to_string(),
        }
    }
}
