//! `diff`: what the agent as it now stands changes.

use std::{collections::HashMap, num::NonZeroUsize, path::PathBuf};

use anyhow::{Context, Result, bail};
use clap::ValueHint;
use eve_instr_model::SessionId;
use eve_instr_review::diff_builds;
use eve_instr_runtime::{Change, ChangeKind, Diff, Impact, Runtime, SessionQuery, Shared};
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::preview;
use crate::{
    args::Format,
    exit::Reported,
    project::Project,
    ui::{self, Level, text},
};

const SESSIONS_AT_ONCE: usize = 8;
const NAMED_SESSIONS: usize = 3;
/// Text that is made for each caller differs for each, and a few examples show how.
const VARIANTS_SHOWN: usize = 3;

/// Show what the agent as it now stands changes, storing nothing
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("against").required(true),
    after_help = "Examples:\n  eve-instr diff deployed.json\n  eve-instr diff --session demo\n  \
        eve-instr diff --latest 100"
)]
pub(crate) struct Args {
    /// A manifest that `build --out` wrote earlier
    #[arg(value_name = "OLD_MANIFEST", value_hint = ValueHint::FilePath, group = "against")]
    old: Option<PathBuf>,
    /// A stored session, whose resolvers are run as by `preview`; may be repeated
    #[arg(long = "session", value_name = "ID", group = "against")]
    sessions: Vec<SessionId>,
    /// The latest N sessions
    #[arg(long, value_name = "N", group = "against")]
    latest: Option<NonZeroUsize>,
    #[command(flatten)]
    format: Format,
}

pub(crate) async fn run(project: &Project, args: Args) -> Result<()> {
    let Args { old, mut sessions, latest, format } = args;
    let build = project.load_strict()?;
    if let Some(old) = old {
        let diff = diff_builds(&project.loader.load_manifest(old)?, &build)?;
        return if format.json { ui::print_json(&diff) } else { Ok(ui::print(&of_builds(&diff))?) };
    }
    let runtime = project.unconnected(Project::agent(&build)?, false).await?;
    if let Some(latest) = latest {
        let page = project
            .tenant(&runtime)
            .find_sessions(&SessionQuery::default().limit(latest.get()))
            .await?;
        sessions = page.sessions.into_iter().map(|found| found.session).collect();
        if sessions.is_empty() {
            bail!("there are no sessions yet; `eve-instr send` starts one");
        }
    }
    against_sessions(project, &runtime, sessions, format).await
}

async fn against_sessions(
    project: &Project,
    runtime: &Runtime,
    sessions: Vec<SessionId>,
    format: Format,
) -> Result<()> {
    let count = sessions.len();
    let diff = async |id: SessionId| (id.clone(), project.session(runtime, id).diff().await);
    let mut results = stream::iter(sessions).map(diff).buffered(SESSIONS_AT_ONCE);
    let (mut diffs, mut failures) = (Vec::new(), Vec::new());
    while let Some((id, result)) = results.next().await {
        match result {
            Ok(diff) => diffs.push((id, diff)),
            Err(error) if count == 1 => {
                return Err(error).context("the session's next turn cannot be made");
            }
            Err(error) => failures.push((id, format!("{:#}", anyhow::Error::from(error)))),
        }
    }
    let impact = Impact::of(&diffs);
    if format.json {
        let mut report = serde_json::to_value(&impact)?;
        let failure = |(session, error): &(_, _)| json!({ "session": session, "error": error });
        report["failures"] = failures.iter().map(failure).collect();
        ui::print_json(&report)?;
    } else if !diffs.is_empty() {
        ui::print(&of_sessions(&impact))?;
    }
    for (id, error) in &failures {
        ui::say(Level::Error, format!("the next turn of session {id} cannot be made: {error}"));
    }
    if failures.is_empty() { Ok(()) } else { Err(Reported.into()) }
}

fn of_builds(diff: &Diff) -> String {
    if diff.is_empty() {
        return "Nothing changes.\n".into();
    }
    let mut effects = Vec::new();
    match diff.prefix.as_ref().and_then(|prefix| Some((prefix, prefix.breaks.first()?))) {
        Some((prefix, first)) => effects.push(format!(
            "{}\nEach session reads {} and all its history afresh, once.",
            preview::broken_prefix(prefix.kept, &first.cause.to_string()),
            text::count(prefix.afresh, "token")
        )),
        None => effects.push("Static tools and static system text are unchanged.".into()),
    }
    if !diff.dropped_memos.is_empty() {
        effects.push(format!("Memos are dropped: any of {}.", diff.dropped_memos.join(", ")));
    }
    for tool in &diff.refused_tools {
        effects.push(format!("A parked call of {tool} would be refused."));
    }
    if diff.changes.iter().any(|it| matches!(it.kind, ChangeKind::Code | ChangeKind::Resolver)) {
        effects.push(
            "Changed code may break the cached prefix or refuse parked calls.\n\
            None was run; `diff --latest N` runs it for stored sessions."
                .into(),
        );
    }
    let changes: String = diff.changes.iter().map(|it| change(it, None)).collect();
    changes + &ui::paragraph(&effects.join("\n"))
}

fn of_sessions(impact: &Impact) -> String {
    let total = impact.sessions.len();
    let whom = |sessions: &[SessionId]| (total > 1).then(|| some_of(sessions, total));
    let (mut report, mut effects) = (String::new(), Vec::new());
    let (mut variants, mut hidden) = (HashMap::new(), Vec::new());
    for Shared { what, sessions, .. } in &impact.changes {
        let seen = variants.entry((what.kind, &what.source)).or_insert(0);
        *seen += 1;
        if *seen <= VARIANTS_SHOWN {
            report += &change(what, whom(sessions));
        } else if *seen == VARIANTS_SHOWN + 1 {
            hidden.push((what.kind, &what.source));
        }
    }
    for key @ (_, source) in hidden {
        let more = text::count(variants[&key] - VARIANTS_SHOWN, "more way");
        effects.push(format!("{source} changes in {more}, which --json lists."));
    }
    if impact.changes.is_empty() {
        effects.push("No text changes.".into());
    }

    let place = |sessions| whom(sessions).map(|whom| format!(" {whom}")).unwrap_or_default();
    let afresh = text::count(impact.tokens_afresh, "token");
    match &impact.broken_by[..] {
        [] => effects.push("The cached prefix survives.".into()),
        [cause] if total == 1 => effects.push(format!(
            "{}\nThe next call reads about {afresh} afresh.",
            preview::broken_prefix(impact.tokens_kept, &cause.what)
        )),
        causes => {
            for Shared { what, sessions, .. } in causes {
                effects.push(format!("The cached prefix breaks{}: {what}.", place(sessions)));
            }
            effects.push(format!("Together, their next calls read about {afresh} afresh."));
        }
    }
    for Shared { what, sessions, .. } in &impact.dropped_memos {
        effects.push(format!("The memos of {what} are dropped{}.", place(sessions)));
    }
    for Shared { what, sessions, .. } in &impact.kept_from_start {
        let place = place(sessions);
        effects.push(format!("What {what} gave at the start stays{place}, whatever it now says."));
    }
    for Shared { what, sessions, .. } in &impact.refused_tools {
        effects.push(format!("A parked call of {what} would be refused{}.", place(sessions)));
    }
    report + &ui::paragraph(&effects.join("\n"))
}

fn change(change: &Change, whom: Option<String>) -> String {
    let reach = match change.kind {
        ChangeKind::Seed => Some("for new sessions only".to_owned()),
        ChangeKind::Code => Some("(as compiled)".to_owned()),
        _ => whom,
    };
    let title = format!("[{}] {}", change.kind, change.source);
    let (before, after) = (change.before.as_deref(), change.after.as_deref());
    ui::changes::render(&title, &reach.unwrap_or_default(), before, after) + "\n"
}

fn some_of(sessions: &[SessionId], total: usize) -> String {
    if sessions.len() == total {
        return format!("in all {total} sessions");
    }
    let mut names: Vec<_> = sessions.iter().take(NAMED_SESSIONS).map(SessionId::as_str).collect();
    if sessions.len() > NAMED_SESSIONS {
        names.push("…");
    }
    format!("in {} of {total} sessions ({})", sessions.len(), names.join(", "))
}
