//! A diff as text.

use std::collections::HashMap;

use eve_instr_loader::Build;
use eve_instr_review::PricedTokens;
use eve_instr_runtime::{Change, ChangeKind, Diff, Impact, SessionGroup};

use crate::{
    selection::SessionRef,
    ui::{self, text},
};

const NAMED_SESSIONS: usize = 3;
/// The most changes shown per source. Text that depends on the caller changes differently in each session.
const VARIANTS_SHOWN: usize = 3;

pub(super) fn of_builds(diff: &Diff, build: &Build, cost: PricedTokens) -> String {
    if diff.is_empty() {
        let has_code = !build.manifest().modules.is_empty();
        let unseen = if has_code { " What code reads during a turn was not compared." } else { "" };
        return format!("Nothing changes.{unseen}\n");
    }
    let mut effects = Vec::new();
    match diff.broken_prefix() {
        Some(prefix) => effects.push(format!(
            "{prefix}\nEach session reads {} and all its history afresh, once.",
            text::counted(prefix.afresh, "token")
        )),
        None => effects.push("Static tools and static system text are unchanged.".into()),
    }
    effects.extend(
        cost.price().map(|price| format!("Reading those tokens costs each session about {price}.")),
    );
    effects.extend(diff.effects());
    if diff.changes.iter().any(|it| matches!(it.kind, ChangeKind::Code | ChangeKind::Resolver)) {
        effects.push(
            "Changed code may break the cached prefix. It was not run; `diff --latest N` runs it for stored sessions."
                .into(),
        );
    }
    if diff.changes.iter().any(|it| it.kind == ChangeKind::File) {
        effects.push("What the edit to a [file] does to a prompt is not known.".into());
    }
    let changes: String = diff.changes.iter().map(|it| change(it, None)).collect();
    changes + &ui::paragraph(&effects.join("\n"))
}

pub(super) fn of_sessions(
    impact: &Impact<SessionRef>,
    build: &Build,
    cost: PricedTokens,
) -> String {
    let total = impact.sessions.len();
    let whom = |sessions: &[SessionRef]| (total > 1).then(|| some_of(sessions, total));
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

    effects.extend(impact.effects(
        |it| whom(it).map(|whom| format!(" {whom}")).unwrap_or_default(),
        |it| format!(" in {}", text::some_sessions(it)),
    ));
    effects.extend(cost.price().map(|price| format!("Reading them costs about {price}.")));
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
    let (remark, texts) = change.for_display();
    let remark = remark.or(whom.as_deref()).unwrap_or_default();
    ui::changes::render(&title, change.verb(), remark, texts) + "\n"
}

fn some_of(sessions: &[SessionRef], total: usize) -> String {
    if sessions.len() == total {
        return format!("in all {total} sessions");
    }
    format!(
        "in {} of {total} sessions ({})",
        sessions.len(),
        text::first_few(sessions, NAMED_SESSIONS)
    )
}
