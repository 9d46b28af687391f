//! `sessions`: finding sessions.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use anyhow::Result;
use clap::ValueEnum;
use console::Alignment::{Left, Right};
use eve_instr_model::{SessionId, Timestamp};
use eve_instr_runtime::{Activity, Cursor, FoundSession, SessionPage, SessionQuery};
use eve_instr_store::ListedTenant;
use serde::Serialize;

use crate::{
    args::{self, Format},
    project::{Access, Project},
    ui::{self, Level, progress::Progress, table::table, text},
};

/// How many a terminal is shown unless more are asked for.
const SCREENFUL: usize = 50;
const CALLER_COLUMNS: usize = 24;

/// Find sessions, latest first
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  eve-instr sessions --status parked --all-tenants\n  \
    eve-instr sessions --caller c-17 --search refund --json")]
pub(crate) struct Args {
    /// Only those with this status; may be repeated
    #[arg(long, value_name = "S", value_delimiter = ',')]
    status: Vec<Status>,
    /// Only those in which this caller has sent a turn
    #[arg(long, value_name = "ID", value_parser = args::caller_id)]
    caller: Option<String>,
    /// Only those in which this person has approved or denied something
    #[arg(long, value_name = "ID", value_parser = args::caller_id, conflicts_with = "caller")]
    decided_by: Option<String>,
    /// Only those in which this was said, in any letter case. It reads each session
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Only those that have been left alone for this long, such as 30d
    #[arg(long, value_name = "AGE", value_parser = args::age)]
    older_than: Option<Duration>,
    /// The most to show [default: all, but 50 in a terminal's table]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Go on where an earlier list ended
    #[arg(long, value_name = "CURSOR")]
    after: Option<Cursor>,
    /// Look through every tenant's sessions
    #[arg(long)]
    all_tenants: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Status {
    /// Its last turn has ended
    Idle,
    /// A turn waits for an approval or a result
    Parked,
    /// A turn was cut off, and `resume` carries it on
    Interrupted,
    /// A turn is running now
    Running,
    /// Any but idle
    Open,
}

impl Status {
    fn activities(self) -> &'static [Activity] {
        match self {
            Self::Idle => &[Activity::Idle],
            Self::Parked => &[Activity::Parked],
            Self::Interrupted => &[Activity::Interrupted],
            Self::Running => &[Activity::Running],
            Self::Open => &Activity::OPEN,
        }
    }
}

impl Args {
    fn query(&self) -> SessionQuery {
        let is_on_screen = io::stdout().is_terminal() && !self.format.json;
        let usual = if is_on_screen { SCREENFUL } else { usize::MAX };
        let mut query = SessionQuery::default()
            .activities(self.status.iter().flat_map(|status| status.activities()).copied())
            .limit(self.limit.map_or(usual, |limit| limit as usize));
        if let Some(caller) = &self.caller {
            query = query.caller(caller);
        }
        if let Some(person) = &self.decided_by {
            query = query.decided_by(person);
        }
        if let Some(text) = &self.search {
            query = query.text(text);
        }
        if let Some(age) = self.older_than {
            query = query.older_than(age);
        }
        if let Some(cursor) = self.after {
            query = query.after(cursor);
        }
        query
    }

    fn narrows(&self) -> bool {
        !self.status.is_empty()
            || self.caller.is_some()
            || self.decided_by.is_some()
            || self.search.is_some()
            || self.older_than.is_some()
            || self.after.is_some()
    }
}

pub(crate) async fn run(project: &Project, args: Args) -> Result<()> {
    let runtime = project.stored(Access::Existing).await?;
    let progress = Progress::new("sessions read");
    let query = args.query().progress(progress.counter());
    let SessionPage { sessions, next, .. } = if args.all_tenants {
        runtime.find_sessions_of_all_tenants(&query).await?
    } else {
        project.tenant(&runtime).find_sessions(&query).await?
    };
    drop(progress);

    let has_others = !args.all_tenants && project.shares_store(&runtime).await?;
    if args.format.json {
        ui::print_json(&sessions.iter().map(Report::of).collect::<Vec<_>>())?;
    } else if !sessions.is_empty() {
        ui::print(&render(&sessions, args.all_tenants))?;
    } else if args.narrows() || has_others {
        ui::say(Level::Note, "No session matches.");
    } else {
        ui::say(Level::Note, "There are no sessions yet; `eve-instr send` starts one.");
    }
    if let Some(cursor) = next {
        ui::say(Level::Hint, format!("for more, add --after {cursor}"));
    }
    if has_others {
        ui::say(Level::Hint, "other tenants have sessions here, which --all-tenants shows");
    }
    if args.all_tenants && sessions.iter().any(|it| matches!(it.tenant, ListedTenant::Unnamed(_))) {
        let hint = "release 0.1.0 stored only a digest of each tenant's id; the id shows once \
            `sessions` has been run with that --tenant, or the tenant has had a turn";
        ui::say(Level::Hint, hint);
    }
    Ok(())
}

fn render(sessions: &[FoundSession], shows_tenants: bool) -> String {
    let row = |found: &FoundSession| {
        let tenant = match &found.tenant {
            ListedTenant::None => String::new(),
            ListedTenant::Named(tenant) => tenant.to_string(),
            ListedTenant::Unnamed(digest) => format!("(unknown {digest:.8})"),
        };
        [
            tenant,
            found.session.to_string(),
            text::local_time(found.updated),
            found.activity.to_string(),
            found.turns.to_string(),
            text::excerpt(found.caller.as_deref().unwrap_or_default(), CALLER_COLUMNS),
            found.title.clone(),
        ]
    };
    let columns = [
        ("Tenant", Left),
        ("Session", Left),
        ("Updated", Left),
        ("Status", Left),
        ("Turns", Right),
        ("Caller", Left),
        ("Title", Left),
    ];
    let rows = sessions.iter().map(row);
    if shows_tenants {
        return table(columns, rows);
    }
    let [_, columns @ ..] = columns;
    table(columns, rows.map(|[_, row @ ..]| row))
}

#[derive(Serialize)]
struct Report<'a> {
    session: &'a SessionId,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<&'a str>,
    /// In place of `tenant`, while the store knows no more.
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant_digest: Option<String>,
    created: Timestamp,
    updated: Timestamp,
    status: Activity,
    turns: u64,
    caller: &'a Option<String>,
    title: &'a str,
    cursor: String,
}

impl<'a> Report<'a> {
    fn of(found: &'a FoundSession) -> Self {
        let (tenant, tenant_digest) = match &found.tenant {
            ListedTenant::None => (None, None),
            ListedTenant::Named(tenant) => (Some(tenant.as_str()), None),
            ListedTenant::Unnamed(digest) => (None, Some(digest.to_string())),
        };
        Self {
            session: &found.session,
            tenant,
            tenant_digest,
            created: found.created,
            updated: found.updated,
            status: found.activity,
            turns: found.turns,
            caller: &found.caller,
            title: &found.title,
            cursor: found.cursor.to_string(),
        }
    }
}
