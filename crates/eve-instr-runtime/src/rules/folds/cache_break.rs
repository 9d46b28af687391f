//! Finding the cause of a cache break: why a prompt does not begin with the previous prompt.

use std::collections::BTreeMap;

use eve_instr_model::{
    History, Origin, Scope, Source, SystemPart, ToolSpec, common_start, estimate_tokens,
};

use super::prompt_diff::{ListDiff, PromptDiff};
use crate::{BreakCause, CacheBreak, PastCall, Prefix};

/// The prefix that two calls share, and each change that ends it. Providers cache in the order tools, system
/// text, history. `history_cause` is how history changed between the calls.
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
    let PromptDiff { tools, system } = PromptDiff::between(old, new);
    if old.tools.digest() != new.tools.digest() {
        kept = Some(0);
        for (source, [before, after]) in tools_by_resolver(tools) {
            let dynamic = |source: &Source| BreakCause::DynamicTools { source: source.clone() };
            add(source.map_or(BreakCause::Tools, dynamic), &before, &after);
        }
    }
    if old.system.digest() != new.system.digest() {
        let common = common_start(old.system.as_str(), new.system.as_str());
        kept.get_or_insert(old.tools.tokens() + estimate_tokens(common));
        let mut edits = system.edits_or_first_move();
        edits.sort_by_key(|[before, after]| after.or(*before).map(|part| part.scope));
        for edit @ [before, after] in edits {
            let Some(SystemPart { source, scope, .. }) = after.or(before).cloned() else {
                continue;
            };
            let cause = match scope {
                Scope::Static => BreakCause::Deployment { source },
                scope => BreakCause::Source { source, scope },
            };
            let [before, after] = edit.map(|part| part.map_or("", |part| &part.text));
            add(cause, before, after);
        }
    }
    let shared = shared_messages(&old.messages, &new.messages);
    if let Some(replaced) = old.messages.get(shared) {
        kept.get_or_insert(
            old.tokens() - old.messages.tokens() + old.messages.tokens_before(shared),
        );
        let after = new.messages.get(shared).map(|message| message.text()).unwrap_or_default();
        let cause = match (history_cause, &replaced.origin) {
            (
                BreakCause::Withdrawal | BreakCause::Shortening | BreakCause::Rewrite,
                Origin::Memory { slot, .. },
            ) => BreakCause::Memory { slot: slot.clone() },
            (cause, _) => cause,
        };
        add(cause, &replaced.text(), &after);
    }
    let kept = kept.unwrap_or(old.tokens());
    Prefix { kept, afresh: new.tokens().saturating_sub(kept), shared_messages: shared, breaks }
}

/// The changed tools' text, before and after, grouped by resolver. Static tools are under `None`.
fn tools_by_resolver(tools: ListDiff<'_, ToolSpec>) -> BTreeMap<Option<&Source>, [String; 2]> {
    let mut texts = BTreeMap::<_, [String; 2]>::new();
    for edit in tools.edits_or_first_move() {
        // A dynamic tool may replace a static tool or the reverse, so check both sides for a source.
        let resolver = edit.iter().rev().flatten().find_map(|spec| spec.source.as_ref());
        let sides = texts.entry(resolver).or_default();
        for (text, spec) in sides.iter_mut().zip(edit) {
            text.extend(spec.map(|spec| {
                format!("{}: {} {}\n", spec.name, spec.description, spec.input_schema.as_str())
            }));
        }
    }
    texts
}

/// How many messages both histories begin with, found by bisecting their running digests.
pub(crate) fn shared_messages(old: &History, new: &History) -> usize {
    let (mut shared, mut at_most) = (0, old.len().min(new.len()));
    while shared < at_most {
        let middle = at_most - (at_most - shared) / 2;
        if old.digest_before(middle) == new.digest_before(middle) {
            shared = middle;
        } else {
            at_most = middle - 1;
        }
    }
    shared
}
