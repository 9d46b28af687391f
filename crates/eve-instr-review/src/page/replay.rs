//! The page of a replay.

use std::collections::BTreeSet;

use eve_instr_model::escape_for_terminal;
use eve_instr_runtime::Change;
use serde_json::{Value, json};

use super::render;
use crate::{Comparison, Replay, dollars, text_diff};

/// An HTML page with the calls of `replay` by effect, each with its answers side by side and its
/// edits. It loads nothing, and holds the calls' inputs and answers.
pub fn replay_page(replay: &Replay) -> String {
    let effects: BTreeSet<_> = replay.calls.iter().map(|call| call.effect).collect();
    let call = |call: &Comparison| {
        let sides = call.tallies().map(|tally| {
            Vec::from_iter(tally.into_iter().map(|(answer, count)| (shown(answer), count)))
        });
        let Comparison { effect, input, edits, failures, .. } = call;
        json!({
            "title": shown(call), "effect": effect, "input": shown(input), "edits": edits,
            "sides": sides, "failures": Vec::from_iter(failures.iter().map(shown)),
        })
    };
    let unpriced =
        replay.spent.unpriced.iter().map(|model| format!("No price is known for {model}."));
    let notes =
        replay.skipped.sentence().into_iter().chain(replay.caveats.iter().map(ToString::to_string));
    let data = json!({
        "sessions": replay.sessions,
        "requests": replay.spent.requests,
        "price": replay.spent.unpriced.is_empty().then(|| dollars(replay.spent.usd)),
        "notes": Vec::from_iter(notes.chain(unpriced).map(shown)),
        "effects": Vec::from_iter(effects.into_iter().map(|effect| (effect, effect.heading()))),
        "edits": Vec::from_iter(replay.edits.iter().map(edit)),
        "calls": Vec::from_iter(replay.calls.iter().map(call)),
    });
    render(
        include_str!("replay.html"),
        include_str!("replay.css"),
        &[include_str!("js/replay.js")],
        &data,
    )
}

fn edit(change: &Change) -> Value {
    let [before, after] =
        [&change.before, &change.after].map(|it| shown(it.as_deref().unwrap_or("")));
    let (source, lines) = (shown(&change.source), text_diff(&before, &after));
    json!({ "kind": change.kind, "source": source, "verb": change.verb(), "lines": lines })
}

/// Text whose control characters can be seen, and cannot reorder what stands beside it.
fn shown(text: impl ToString) -> String {
    escape_for_terminal(&text.to_string())
}
