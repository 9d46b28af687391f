//! Why one prompt does not begin with the one before it.

use std::collections::BTreeMap;

use eve_instr_model::{Origin, Prompt, Scope, Source, SystemPart, ToolSpec, estimate_tokens};

use crate::{BreakCause, CacheBreak, PastCall, Prefix};

/// How much of `old` `new` begins with, and each change. Providers cache in the order tools, system
/// text, history; `history_cause` is what happened to history between the two.
pub(crate) fn compare(old: &PastCall, new: &PastCall, history_cause: BreakCause) -> Prefix {
    let mut breaks = Vec::new();
    let mut add = |cause, before: &str, after: &str| {
        breaks.push(CacheBreak { cause, before: before.into(), after: after.into() });
    };
    // The tokens ahead of the first change.
    let mut kept = None;
    if old.model.id != new.model.id {
        kept = Some(0);
        let chooser = new.chosen_by.as_ref().or(old.chosen_by.as_ref()).cloned();
        add(
            chooser.map_or(BreakCause::Model, |source| BreakCause::DynamicModel { source }),
            &old.model.id,
            &new.model.id,
        );
    }
    let (old, new) = (&old.prompt, &new.prompt);
    if old.tools.digest() != new.tools.digest() {
        kept = Some(0);
        for (cause, before, after) in changed_tools(old.tools.specs(), new.tools.specs()) {
            add(cause, &before, &after);
        }
    }
    if old.system.digest() != new.system.digest() {
        let (before, after) = (old.system.as_str(), new.system.as_str());
        let common = before.bytes().zip(after.bytes()).take_while(|(a, b)| a == b).count();
        let common = &before[..before.floor_char_boundary(common)];
        kept.get_or_insert(old.tools.tokens() + estimate_tokens(common));
        for (cause, before, after) in changed_parts(old.system.parts(), new.system.parts()) {
            add(cause, before, after);
        }
    }
    let shared = shared_messages(old, new);
    if let Some(replaced) = old.messages.get(shared) {
        kept.get_or_insert(
            old.tokens() - old.messages.tokens() + old.messages.tokens_before(shared),
        );
        let after = new.messages.get(shared).map(|message| message.text()).unwrap_or_default();
        let cause = match (history_cause, &replaced.origin) {
            (BreakCause::Withdrawal | BreakCause::Shortening, Origin::Memory { slot, .. }) => {
                BreakCause::Memory { slot: slot.clone() }
            }
            (cause, _) => cause,
        };
        add(cause, &replaced.text(), &after);
    }
    let kept = kept.unwrap_or(old.tokens());
    Prefix { kept, afresh: new.tokens().saturating_sub(kept), shared_messages: shared, breaks }
}

/// Each resolver whose tools differ, with what it offered before and after. If none does, it is the
/// agent's own tools that changed.
fn changed_tools(old: &[ToolSpec], new: &[ToolSpec]) -> Vec<(BreakCause, String, String)> {
    let line = |spec: &ToolSpec| {
        format!("{}: {} {}\n", spec.name, spec.description, spec.input_schema.as_str())
    };
    let mut offers = BTreeMap::<&Source, [String; 2]>::new();
    for (side, specs) in [old, new].into_iter().enumerate() {
        for spec in specs {
            if let Some(source) = &spec.source {
                offers.entry(source).or_default()[side] += &line(spec);
            }
        }
    }
    offers.retain(|_, [before, after]| before != after);
    if offers.is_empty() {
        return vec![(
            BreakCause::Tools,
            old.iter().map(line).collect(),
            new.iter().map(line).collect(),
        )];
    }
    let change = |(source, [before, after]): (&Source, [String; 2])| {
        (BreakCause::DynamicTools { source: source.clone() }, before, after)
    };
    offers.into_iter().map(change).collect()
}

/// The parts whose text differs or, if they have only moved, the first that did.
fn changed_parts<'a>(
    old: &'a [SystemPart],
    new: &'a [SystemPart],
) -> Vec<(BreakCause, &'a str, &'a str)> {
    let cause = |part: &SystemPart| match part.scope {
        Scope::Static => BreakCause::Deployment { source: part.source.clone() },
        scope => BreakCause::Source { source: part.source.clone(), scope },
    };
    let text_in = |parts: &'a [SystemPart], like: &SystemPart| {
        let same =
            parts.iter().find(|part| (&part.source, part.scope) == (&like.source, like.scope));
        same.map_or("", |part| &*part.text)
    };
    let removed = old.iter().filter(|part| text_in(new, part).is_empty());
    let mut changed: Vec<_> =
        new.iter().chain(removed).filter(|part| text_in(old, part) != text_in(new, part)).collect();
    changed.sort_by_key(|part| part.scope);
    if changed.is_empty() {
        let moved = old.iter().zip(new).find(|(before, after)| before != after);
        return Vec::from_iter(
            moved.map(|(before, after)| (cause(after), &*before.text, &*after.text)),
        );
    }
    changed.into_iter().map(|part| (cause(part), text_in(old, part), text_in(new, part))).collect()
}

/// How many messages both prompts begin with, found by bisecting their running digests.
fn shared_messages(old: &Prompt, new: &Prompt) -> usize {
    let (mut shared, mut at_most) = (0, old.messages.len().min(new.messages.len()));
    while shared < at_most {
        let middle = at_most - (at_most - shared) / 2;
        if old.messages.digest_before(middle) == new.messages.digest_before(middle) {
            shared = middle;
        } else {
            at_most = middle - 1;
        }
    }
    shared
}
