//! The page of a replay.

use std::collections::BTreeSet;

use eve_instr_model::without_urls;
use serde_json::json;

use super::{render, shown_change};
use crate::{CallComparison, Replay};

/// An HTML page with the calls of `replay` by effect, each with its answers side by side and its
/// edits. It loads nothing, and holds the calls' inputs and answers.
pub fn replay_page(replay: &Replay) -> String {
    let effects: BTreeSet<_> = replay.calls.iter().map(|call| call.effect).collect();
    let call = |call: &CallComparison| {
        let sides = call.tallies().map(|tally| {
            Vec::from_iter(tally.into_iter().map(|(answer, count)| (answer.to_string(), count)))
        });
        let CallComparison { effect, input, edits, failures, .. } = call;
        let failures = Vec::from_iter(failures.iter().map(|it| without_urls(it)));
        json!({
            "title": call.to_string(), "effect": effect, "input": input, "edits": edits,
            "sides": sides, "failures": failures,
        })
    };
    let notes =
        replay.skipped.sentence().into_iter().chain(replay.caveats.iter().map(ToString::to_string));
    let data = json!({
        "sessions": replay.sessions,
        "requests": replay.spent.calls,
        "price": replay.spent.price(),
        "notes": Vec::from_iter(notes.chain(replay.cost_caveats.notes())),
        "effects": Vec::from_iter(effects.into_iter().map(|effect| (effect, effect.heading()))),
        "edits": Vec::from_iter(replay.edits.iter().map(shown_change)),
        "calls": Vec::from_iter(replay.calls.iter().map(call)),
    });
    render(
        include_str!("replay.html"),
        include_str!("replay.css"),
        &[include_str!("js/replay.js")],
        data,
    )
}
