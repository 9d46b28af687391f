//! A replay as text.

use std::collections::{BTreeMap, BTreeSet};

use console::{Alignment, pad_str, style};
use eve_instr_model::ModelProfile;
use eve_instr_review::{
    AnswerSample, CallComparison, CostCaveats, EffectOnAnswer, PricedTokens, Replay, SkippedCalls,
};
use eve_instr_runtime::{Change, ReplayCaveat};

use crate::{
    project::ReplayRoutes,
    ui::{self, text},
};

/// The most calls shown per kind of change. Changed actions have no limit, nor do `--json` and `--html`.
const MOST_OTHER_CALLS: usize = 20;
const MOST_ANSWERS: usize = 3;
const MOST_LINES: usize = 12;

/// Summarises how many calls change, which edits change them, and why other calls are skipped.
pub(super) fn scope(replay: &Replay) -> String {
    if replay.calls.is_empty() && replay.skipped == SkippedCalls::default() {
        return "There is no call to replay.\n".into();
    }
    let sessions = text::counted(replay.sessions, "session");
    let mut lines = vec![match replay.calls.len() {
        0 => format!(
            "No call of {sessions} has another prompt or model, so there is nothing to ask."
        ),
        count => {
            format!("Another prompt or model: {} of {sessions}.", text::counted(count, "call"))
        }
    }];
    let used: BTreeSet<_> = replay.calls.iter().flat_map(|call| &call.edits).collect();
    if !used.is_empty() {
        lines.push(format!("Edits: {}.", edits(replay, used)));
    }
    lines.extend(replay.skipped.sentence());
    ui::paragraph(&lines.join("\n"))
}

pub(super) fn answers(replay: &Replay) -> String {
    let (mut report, mut totals) = (String::new(), Vec::new());
    let mut by_effect = BTreeMap::<_, Vec<_>>::new();
    replay.calls.iter().for_each(|call| by_effect.entry(call.effect).or_default().push(call));
    for (effect, calls) in by_effect {
        totals.push(format!("{}: {}.", effect.heading(), calls.len()));
        let shown = match effect {
            EffectOnAnswer::Action => calls.len(),
            EffectOnAnswer::Words | EffectOnAnswer::Chance => calls.len().min(MOST_OTHER_CALLS),
            EffectOnAnswer::Same | EffectOnAnswer::Unknown => continue,
        };
        report += &format!("{}\n\n", style(effect.heading()).bold().underlined());
        report.extend(calls[..shown].iter().map(|call| comparison(replay, call)));
        if shown < calls.len() {
            report += &format!("{} more are in --json and --html.\n\n", calls.len() - shown);
        }
    }
    report += &scope(replay);
    if !totals.is_empty() {
        let mut ending = format!(
            "{}\nThat took {}",
            totals.join(" "),
            spent(replay.spent, &replay.cost_caveats)
        );
        let is_single = |call: &CallComparison| {
            call.effect <= EffectOnAnswer::Words && call.unedited.is_empty()
        };
        if replay.calls.iter().any(is_single) {
            ending += "\nOne answer may differ by chance; --samples 5 asks under both prompts.";
        }
        report += &ui::paragraph(&ending);
    }
    report
}

/// Lists the replay's caveats: anything that it could not know or did not try.
pub(super) fn limits(replay: &Replay, routes: &ReplayRoutes) -> String {
    let mut lines: Vec<_> = replay.caveats.iter().map(ToString::to_string).collect();
    let is_other = |now: &&ModelProfile| {
        replay.first_models.iter().any(|it| !Change::of_models(it, now).is_empty())
    };
    if let Some(ModelProfile { id, .. }) = routes.untyped_model().filter(is_other) {
        lines.push(format!(
            "Each call keeps its first model and reasoning level. To try the present ones, type --model {}.",
            text::shell_word(id)
        ));
    }
    lines.iter().map(|line| ui::paragraph(line)).collect()
}

/// Warns about resolver edits that `--fail-on` could not test, because the sessions are eve recordings.
pub(super) fn warn_of_unseen_edits(replay: &Replay) {
    let unseen = replay.caveats.iter().filter_map(|caveat| match caveat {
        ReplayCaveat::UntriedResolver(source) => Some(source.as_str()),
        _ => None,
    });
    let unseen = Vec::from_iter(unseen).join(", ");
    if !unseen.is_empty() {
        ui::say!(
            Warning,
            "--fail-on passes, but it cannot see an edit from before the import to {unseen}"
        );
    }
}

/// Each distinct failure of a request, with how often it happened.
pub(super) fn failures(replay: &Replay) -> impl Iterator<Item = String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for failure in replay.calls.iter().flat_map(|call| &call.failures) {
        *counts.entry(failure).or_default() += 1;
    }
    counts
        .into_iter()
        .map(|(why, count)| format!("{} failed: {why}", text::counted(count, "request")))
}

/// The end of a sentence that gives the requests and their price, then the `caveats`.
pub(super) fn spent(amount: PricedTokens, caveats: &CostCaveats) -> String {
    let mut said = text::counted(amount.calls, "request");
    said.extend(amount.price().map(|price| format!(", for about {price}")));
    said += ".";
    said.extend(caveats.notes().iter().map(|note| format!(" {note}")));
    said
}

/// The distinct sources of the edits with these indexes.
fn edits<'a>(replay: &Replay, indexes: impl IntoIterator<Item = &'a usize>) -> String {
    let named = indexes.into_iter().map(|index| &replay.edits[*index]);
    let named: BTreeSet<_> = named.map(|edit| (edit.kind, &edit.source, edit.verb())).collect();
    let named = named.into_iter().map(|(kind, source, verb)| format!("[{kind}] {source} {verb}"));
    named.collect::<Vec<_>>().join(", ")
}

fn comparison(replay: &Replay, call: &CallComparison) -> String {
    let title = text::one_line(&call.to_string());
    let edits = text::one_line(&format!("Edits: {}", edits(replay, &call.edits)));
    let input = text::excerpt(&format!("Input: {}", call.input), ui::width() - 2);
    let mut shown = format!("{}\n  {input}\n{}", style(title).bold(), ui::indented(&edits, "  "));

    let columns = (ui::width() - 5) / 2;
    let [before, after] = call.tallies();
    let [left, right] =
        [("Before", before), ("After", after)].map(|(title, tally)| column(title, &tally, columns));
    for row in 0..left.len().max(right.len()) {
        let [left, right] = [&left, &right].map(|lines| lines.get(row).map_or("", String::as_str));
        shown +=
            format!("  {} │ {right}", pad_str(left, columns, Alignment::Left, None)).trim_end();
        shown.push('\n');
    }
    shown + "\n"
}

fn column(title: &str, tally: &[(&AnswerSample, usize)], columns: usize) -> Vec<String> {
    let total: usize = tally.iter().map(|(_, count)| count).sum();
    let wrapped = |text: &str| {
        let text = text::escape_for_terminal(text).replace('\t', " ");
        Vec::from_iter(textwrap::wrap(&text, columns).into_iter().map(String::from))
    };
    let mut lines = Vec::new();
    for (sample, count) in tally.iter().take(MOST_ANSWERS) {
        let share = if total > 1 { format!(", {count} of {total}") } else { String::new() };
        lines.push(style(format!("{title}{share}")).dim().to_string());
        let mut words = if sample.text.is_empty() { Vec::new() } else { wrapped(&sample.text) };
        if words.len() > MOST_LINES {
            words.splice(MOST_LINES - 1.., ["…".to_owned()]);
        }
        // An action is never truncated, since the change may be in its last argument.
        lines.extend(
            words.into_iter().chain(sample.actions.iter().flat_map(|it| wrapped(&it.to_string()))),
        );
    }
    if tally.len() > MOST_ANSWERS {
        lines.push(format!("and {}", text::counted(tally.len() - MOST_ANSWERS, "other answer")));
    }
    lines
}
