//! A diff as text.

use std::collections::HashMap;

use eve_instr_loader::Build;
use eve_instr_review::Amount;
use eve_instr_runtime::{Change, ChangeKind, Diff, Impact, SessionGroup};

use crate::{
    commands::preview,
    selection::SessionName,
    ui::{self, text},
};

const MEMOS_DROPPED: &str = "Saved memos are dropped, as by any new deployment.";
const NAMED_SESSIONS: usize = 3;
/// Text that depends on the caller changes differently in each session, and a few examples are enough.
const VARIANTS_SHOWN: usize = 3;

pub(super) fn of_builds(diff: &Diff, build: &Build, cost: Amount) -> String {
    if diff.is_empty() {
        let has_code = !build.manifest().modules.is_empty();
        let unseen = if has_code { " What code reads during a turn was not compared." } else { "" };
        return format!("Nothing changes.{unseen}\n");
    }
    let mut effects = Vec::new();
    match diff.prefix.as_ref().and_then(|prefix| Some((prefix, prefix.breaks.first()?))) {
        Some((prefix, first)) => effects.push(format!(
            "{}\nEach session reads {} and all its history afresh, once.",
            preview::broken_prefix(prefix.kept, &first.cause.to_string()),
            text::counted(prefix.afresh, "token")
        )),
        None => effects.push("Static tools and static system text are unchanged.".into()),
    }
    effects.extend(
        cost.price().map(|price| format!("Reading those tokens costs each session about {price}.")),
    );
    if !diff.dropped_memos.is_empty() {
        effects.push(MEMOS_DROPPED.into());
    } else if diff.changes_deployment && diff.changes.is_empty() {
        effects.push("The deployment is a new one, as after an upgrade of eve-instr.".into());
    }
    for tool in &diff.refused_tools {
        effects.push(format!("A parked call of {tool} would be refused."));
    }
    if diff.changes.iter().any(|it| matches!(it.kind, ChangeKind::Code | ChangeKind::Resolver)) {
        effects.push(
            "Changed code may break the cached prefix. It was not run; `diff --latest N` runs it for stored sessions."
                .into(),
        );
    }
    if diff.changes.iter().any(|it| it.kind == ChangeKind::File) {
        effects.push("What the edit to a [file] does to a prompt is not known.".into());
    }
    if diff.files_unknown {
        effects.push(
            "A manifest has no list of its source files, so an edit to a file that is not loaded, such as a \
            hook, would be missed. `build --out` now writes that list."
                .into(),
        );
    }
    let changes: String = diff.changes.iter().map(|it| change(it, None)).collect();
    changes + &ui::paragraph(&effects.join("\n"))
}

pub(super) fn of_sessions(impact: &Impact<SessionName>, build: &Build, cost: Amount) -> String {
    let total = impact.sessions.len();
    let whom = |sessions: &[SessionName]| (total > 1).then(|| some_of(sessions, total));
    let (mut report, mut effects) = (String::new(), Vec::new());
    let (mut variants, mut hidden) = (HashMap::new(), Vec::new());
    for SessionGroup { what, sessions, .. } in &impact.changes {
        let seen = variants.entry((what.kind, &what.source)).or_insert(0);
        *seen += 1;
        if *seen <= VARIANTS_SHOWN {
            report += &change(what, whom(sessions));
        } else if *seen == VARIANTS_SHOWN + 1 {
            hidden.push((what.kind, &what.source));
        }
    }
    for key @ (_, source) in hidden {
        let more = text::counted(variants[&key] - VARIANTS_SHOWN, "more way");
        effects.push(format!("{source} changes in {more}, which --json lists."));
    }
    if impact.changes.is_empty() {
        effects.push("No text changes.".into());
    }

    let place = |sessions| whom(sessions).map(|whom| format!(" {whom}")).unwrap_or_default();
    let afresh = text::counted(impact.tokens_afresh, "token");
    match &impact.broken_by[..] {
        [] => effects.push("The cached prefix survives.".into()),
        [cause] if total == 1 => effects.push(format!(
            "{}\nThe next call reads about {afresh} afresh.",
            preview::broken_prefix(impact.tokens_kept, &cause.what)
        )),
        causes => {
            for SessionGroup { what, sessions, .. } in causes {
                effects.push(format!("The cached prefix breaks{}: {what}.", place(sessions)));
            }
            effects.push(format!("Together, their next calls read about {afresh} afresh."));
        }
    }
    effects.extend(cost.price().map(|price| format!("Reading them costs about {price}.")));
    if !impact.dropped_memos.is_empty() {
        effects.push(MEMOS_DROPPED.into());
    }
    for SessionGroup { what, sessions, .. } in &impact.kept_from_start {
        let place = place(sessions);
        effects.push(format!("What {what} gave at the start stays{place}."));
    }
    for SessionGroup { what, sessions, .. } in &impact.refused_tools {
        effects.push(format!(
            "A parked call of {what} would be refused in {}.",
            text::some_sessions(sessions)
        ));
    }
    if !(impact.redeployed.is_empty() && build.notes().is_empty()) {
        effects.push(
            "Sessions do not show an edit to a skill's body or to a file that is not loaded; \
            `diff OLD_MANIFEST` does."
                .into(),
        );
    }
    report + &ui::paragraph(&effects.join("\n"))
}

fn change(change: &Change, whom: Option<String>) -> String {
    let title = format!("[{}] {}", change.kind, change.source);
    let (before, after) = (change.before.as_deref(), change.after.as_deref());
    let reach = match change.kind {
        // A digest tells a reader nothing, so only the heading is shown.
        ChangeKind::File => {
            // A file also leaves the list when nothing imports the file any more.
            let remark = if after.is_none() { "from the build" } else { "" };
            return ui::changes::render(&title, remark, before.and(Some("")), after.and(Some("")))
                + "\n";
        }
        ChangeKind::Seed => Some("for new sessions only".to_owned()),
        _ => whom,
    };
    ui::changes::render(&title, &reach.unwrap_or_default(), before, after) + "\n"
}

fn some_of(sessions: &[SessionName], total: usize) -> String {
    if sessions.len() == total {
        return format!("in all {total} sessions");
    }
    format!(
        "in {} of {total} sessions ({})",
        sessions.len(),
        text::first_few(sessions, NAMED_SESSIONS)
    )
}
