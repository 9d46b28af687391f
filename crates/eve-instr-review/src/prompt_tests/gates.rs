//! A scenario's gates: assertions that must hold even when the snapshot is updated.

use std::collections::{BTreeSet, HashMap};

use eve_instr_loader::Diagnostic;
use eve_instr_runtime::{BreakCause, Change, ChangeKind, Prompt, PromptPart};

use super::{
    play::PlayedStep,
    scenario::{Scenario, StepAction},
    search::TextSearches,
    snapshot::Snapshot,
};
use crate::SavedSizes;

const NAMED_SOURCES: usize = 3;

/// Checks every gate. If `contains` fails, the `stored` snapshot tells where the text used to come from.
pub(super) fn check(
    scenario: &Scenario,
    steps: &[PlayedStep],
    stored: Option<&Snapshot>,
    saved: &SavedSizes,
) -> Vec<Diagnostic> {
    let mut problems = Vec::from_iter(size(scenario, steps, saved));
    if scenario.keep_prefix {
        problems.extend(prefix(steps));
    }
    let mut searches = TextSearches::default();
    for step in steps {
        problems.extend(text(step, stored, &mut searches));
    }
    problems
}

/// Checks `max_tokens` against the largest prompt, plus the tokens that eve would add.
fn size(scenario: &Scenario, steps: &[PlayedStep], saved: &SavedSizes) -> Option<Diagnostic> {
    let limit = scenario.max_tokens?;
    let calls = steps.iter().flat_map(|step| step.calls.iter().map(move |call| (step, call)));
    let (step, (call, given)) = calls.max_by_key(|(_, (call, _))| call.estimated_tokens)?;
    let (sizes, added) = saved.sources(scenario.subagent.as_deref(), &given.prompt);
    let (number, tokens) = (call.number, call.estimated_tokens + added.unwrap_or(0));
    if tokens <= limit {
        return None;
    }
    let sizes = sizes.into_iter().take(NAMED_SOURCES);
    let largest: Vec<_> = sizes.map(|size| format!("{} ({})", size.source, size.tokens)).collect();
    let message = format!(
        "call {number} has about {tokens} tokens, over `max_tokens = {limit}`; the largest are {}",
        largest.join(", ")
    );
    Some(step.plan.problem(message))
}

/// Checks `keep_prefix`. Reports each cause of a cache break once, except for withdrawals and for a clear or
/// a compaction that a step asks for.
fn prefix(steps: &[PlayedStep]) -> Vec<Diagnostic> {
    let (mut problems, mut blamed) = (Vec::new(), BTreeSet::new());
    let (mut previous, mut rewritten) = (HashMap::new(), BTreeSet::new());
    for step in steps {
        if matches!(step.plan.action, StepAction::Clear | StepAction::Compact(_)) {
            rewritten.insert(&step.session);
        }
        for (call, given) in step.calls.iter().filter(|(call, _)| !call.is_summary) {
            let previous = previous.insert(&step.session, &given.prompt);
            let was_asked_for = rewritten.remove(&step.session);
            for cache_break in &call.breaks {
                let culprit = match (&cache_break.cause, previous) {
                    (BreakCause::Clear | BreakCause::Compaction, _) if was_asked_for => continue,
                    (BreakCause::Withdrawal, _) => continue,
                    (BreakCause::Tools, Some(previous)) => changed_tools(previous, &given.prompt),
                    (cause, _) => cause.to_string(),
                };
                if blamed.insert(culprit.clone()) {
                    let message = format!(
                        "call {} does not keep the prefix, which is broken by {culprit}",
                        call.number
                    );
                    problems.push(step.plan.problem(message).fix(cache_break.cause.advice()));
                }
            }
        }
    }
    problems
}

fn changed_tools(old: &Prompt, new: &Prompt) -> String {
    let tools = Change::between(old, new).into_iter().filter(|it| it.kind == ChangeKind::Tool);
    let tools: Vec<_> =
        tools.map(|tool| format!("tool {} ({})", tool.source, tool.verb())).collect();
    tools.join(", ")
}

fn text<'a>(
    PlayedStep { plan, calls, .. }: &PlayedStep<'a>,
    stored: Option<&Snapshot>,
    searches: &mut TextSearches<'a>,
) -> Vec<Diagnostic> {
    if plan.step.contains.is_empty() && plan.step.absent.is_empty() {
        return Vec::new();
    }
    let Some((_, given)) = calls.iter().rfind(|(call, _)| !call.is_summary) else {
        return vec![plan.problem("it made no call, so there is no prompt to check".into())];
    };
    let mut part_with = |text| searches.part_with(&given.prompt, text);

    let mut problems = Vec::new();
    for text in plan.step.contains.iter().filter(|text| part_with(text).is_none()) {
        let mut message = format!("the prompt does not contain {text:?}");
        if let Some(heading) = stored.and_then(|stored| stored.heading_over(text)) {
            message += &format!(", which the snapshot has from {heading}");
        }
        problems.push(plan.problem(message));
    }
    for text in &plan.step.absent {
        if let Some(PromptPart { kind, source, .. }) = part_with(text) {
            problems.push(
                plan.problem(format!("{text:?} must be absent, and comes from [{kind}] {source}")),
            );
        }
    }
    problems
}
