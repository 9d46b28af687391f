//! A call's counted tokens, shared among the sources of its prompt.
//!
//! A provider reads the start of a prompt from its cache, writes the next part to the cache, and bills the
//! remainder as plain input. A source's price therefore depends on its position in the prompt.

use std::{collections::BTreeMap, ops::Range};

use eve_instr_model::{Digest, Usage};
use eve_instr_runtime::{Prompt, PromptPart, SystemText};

use crate::prompt_parts::fixed_parts;

/// The source of a reply's own tokens. Once the reply is in history, it counts toward `replies`.
const OUTPUT: &str = "output";

/// The position of each source in a session's latest prompt. An update processes only the changed parts.
#[derive(Default)]
pub(super) struct PromptSourceMap {
    /// The tools' digest and the system text from which `fixed` was computed.
    tools_and_system: Option<(Digest, SystemText)>,
    fixed: SourceRanges,
    history: SourceRanges,
}

/// The range that each source fills in a run of prompt text, measured in estimated tokens.
#[derive(Default)]
struct SourceRanges {
    /// Each source's ranges. A range is paired with the total tokens of that source's earlier ranges.
    by_source: BTreeMap<String, Vec<(Range<u64>, u64)>>,
    end: u64,
}

impl PromptSourceMap {
    /// Updates the layout for `prompt`, whose first `shared` messages are the same as in the previous prompt.
    pub(super) fn update(&mut self, prompt: &Prompt, shared: usize) {
        let now = Some((prompt.tools.digest(), prompt.system.clone()));
        if self.tools_and_system != now {
            (self.tools_and_system, self.fixed) = (now, SourceRanges::default());
            for part in fixed_parts(prompt) {
                self.fixed.push(part.counts_as, part.tokens);
            }
        }
        self.history.truncate(prompt.messages.tokens_before(shared));
        for part in PromptPart::of_messages(&prompt.messages, shared) {
            self.history.push(part.counts_as, part.tokens);
        }
    }

    /// Clears the history for reuse by another session, which usually has the same tools and system text.
    pub(super) fn without_history(self) -> Self {
        Self { history: SourceRanges::default(), ..self }
    }

    /// Splits `usage` among the sources. The parts add up to `usage`.
    pub(super) fn split(&self, usage: Usage) -> BTreeMap<&str, Usage> {
        let mut parts = BTreeMap::<_, Usage>::new();
        let scale = (self.fixed.end + self.history.end) as f64 / usage.input.max(1) as f64;
        let mut start = 0;
        for kind in usage.input_by_kind().into_iter().filter(|kind| kind.input > 0) {
            let place = start as f64 * scale..(start + kind.input) as f64 * scale;
            start += kind.input;
            let in_history = place.start - self.fixed.end as f64..place.end - self.fixed.end as f64;
            let weights: Vec<_> =
                self.fixed.within(place).chain(self.history.within(in_history)).collect();
            for (source, input) in apportion(kind.input, &weights) {
                let cache_read = kind.cache_read.map(|_| input);
                let cache_write = kind.cache_write.map(|_| input);
                *parts.entry(source).or_default() +=
                    Usage { input, output: 0, cache_read, cache_write };
            }
        }
        *parts.entry(OUTPUT).or_default() += Usage { output: usage.output, ..Usage::default() };
        parts
    }
}

impl SourceRanges {
    fn push(&mut self, source: String, tokens: u64) {
        let places = self.by_source.entry(source).or_default();
        let ahead = places.last().map_or(0, |(place, ahead)| ahead + (place.end - place.start));
        places.push((self.end..self.end + tokens, ahead));
        self.end += tokens;
    }

    fn truncate(&mut self, end: u64) {
        self.end = end;
        self.by_source.retain(|_, places| {
            places.truncate(places.partition_point(|(place, _)| place.start < end));
            !places.is_empty()
        });
    }

    /// The sources that have tokens within `range`, with how many.
    fn within(&self, range: Range<f64>) -> impl Iterator<Item = (&str, f64)> {
        let sizes = self.by_source.iter().map(move |(source, places)| {
            let before = |at: f64| {
                let begun = &places[..places.partition_point(|(it, _)| (it.start as f64) < at)];
                begun.last().map_or(0.0, |(place, ahead)| {
                    *ahead as f64 + at.min(place.end as f64) - place.start as f64
                })
            };
            (source.as_str(), before(range.end) - before(range.start))
        });
        sizes.filter(|(_, size)| *size > 0.0)
    }
}

/// Splits `total` in proportion to `weights`. Rounding the running sum makes the parts add up exactly.
fn apportion<'a>(total: u64, weights: &[(&'a str, f64)]) -> Vec<(&'a str, u64)> {
    let Some(((last, _), others)) = weights.split_last() else { return vec![("unknown", total)] };
    let all: f64 = weights.iter().map(|(_, weight)| weight).sum();
    let (mut parts, mut weighed, mut given) = (Vec::new(), 0.0, 0);
    for (source, weight) in others {
        weighed += weight;
        let due = ((total as f64 * weighed / all).round() as u64).clamp(given, total);
        parts.push((*source, due - given));
        given = due;
    }
    parts.push((last, total - given));
    parts
}
