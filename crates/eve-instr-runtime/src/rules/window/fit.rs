//! Deciding whether a prompt fits the context window, and how to shrink one that does not.

use eve_instr_model::{ModelError, Origin, journal::Shortening};

use super::{
    HistoryCut, WindowSettings,
    cut::EssentialMessages,
    results::{IndexedToolResult, SMALLEST_RESULT, fair_share},
    sources,
};
use crate::{
    Error, PromptTooLarge, TooLargeCause,
    builtins::skills::bodies_in,
    rules::{Action, NextStep, StagedWork, State},
};

/// The most tokens of recent history that are kept untouched when room is made.
const MOST_RECENT_TOKENS: u64 = 20_000;
/// The most overflow retries. Each shrinks the prompt, so this many get from 1M tokens to any real window.
const MOST_REFUSALS: u32 = 10;
/// The most summaries before one call. A later summary shortens an earlier summary that was too long.
const MOST_SUMMARIES: u32 = 3;
/// The fewest tokens in a summary's message.
const SMALLEST_SUMMARY: u64 = 32;

/// The refusals and summaries so far in fitting the next call to the window.
#[derive(Debug, Default)]
pub(crate) struct FitAttempts {
    refusal: Option<OverflowRefusal>,
    refusals: u32,
    /// Summaries since the latest reply or refusal.
    summaries: u32,
    /// A summariser that failed is not asked again in the same turn.
    summarizer_failed: bool,
}

#[derive(Debug)]
pub(super) struct OverflowRefusal {
    pub(super) error: ModelError,
    /// Our estimate of the prompt that was refused.
    pub(super) estimate: u64,
    pub(super) reply_limit: Option<u64>,
}

impl FitAttempts {
    pub(in crate::rules) fn start_over(&mut self) {
        *self = Self { summarizer_failed: self.summarizer_failed, ..Self::default() };
    }

    pub(super) fn note_refusal(&mut self, refusal: OverflowRefusal) {
        (self.refusal, self.summaries) = (Some(refusal), 0);
        self.refusals += 1;
    }

    pub(crate) fn note_summary(&mut self, succeeded: bool) {
        self.summaries += 1;
        self.summarizer_failed |= !succeeded;
    }
}

/// Decides whether to call the model or first shrink the prompt. Each step shrinks it, so planning ends.
pub(in crate::rules) fn plan(
    state: &State,
    settings: &WindowSettings,
    attempts: &FitAttempts,
) -> NextStep {
    let reply_limit = settings.reply_limit(state);
    let size = state.prompt.tokens();
    // A refusal no longer applies once the prompt is smaller or asks for a shorter reply.
    let is_standing = |refusal: &&OverflowRefusal| {
        let asks_less =
            reply_limit.is_some_and(|limit| refusal.reply_limit.is_none_or(|was| limit < was));
        size >= refusal.estimate && !asks_less
    };
    let refusal = attempts.refusal.as_ref().filter(is_standing);
    let give_up =
        |refusal: &OverflowRefusal| NextStep::Act(Action::Fail(refusal.error.clone().into()));
    if let Some(refusal) = attempts.refusal.as_ref().filter(|_| attempts.refusals > MOST_REFUSALS) {
        return give_up(refusal);
    }
    let bounds = PromptBounds::new(state, settings, refusal.is_some());
    let new_results = IndexedToolResult::among(state, state.seen..state.history().len());
    let budget = settings.result_budget(state);
    let is_over_budget =
        |result: &IndexedToolResult<'_>| result.tokens - result.attachment_tokens() > budget;
    if size <= bounds.threshold && !new_results.iter().any(is_over_budget) {
        return NextStep::Act(Action::Call { reply_limit });
    }

    let essentials = EssentialMessages::of(state, settings);
    let least = essentials.tokens_after(essentials.deepest_cut());
    if size > bounds.threshold {
        let records = excess_records(state, least, &bounds);
        if !records.is_empty() {
            return NextStep::Stage(StagedWork::Forget(records));
        }
    }
    let too_large =
        |cause, tokens| NextStep::Act(Action::Fail(does_not_fit(state, settings, cause, tokens)));
    if size > bounds.window && least + SMALLEST_SUMMARY > bounds.window {
        return too_large(cause_of(state, bounds.window, least), least);
    }
    let cuts = fit_new_results(&new_results, budget, size, least, &bounds);
    if !cuts.is_empty() {
        return NextStep::Stage(StagedWork::Shorten(cuts));
    }
    if let Some(room) = make_room(state, &essentials, &bounds, attempts) {
        return room;
    }
    match refusal {
        Some(refusal) => give_up(refusal),
        // A window that is only assumed may be wrong, so in that case the prompt is sent anyway.
        None if size > bounds.window && settings.stated.or(settings.learned(state)).is_some() => {
            too_large(TooLargeCause::History, size)
        }
        None => NextStep::Act(Action::Call { reply_limit }),
    }
}

/// The limits on a prompt, in our own estimates.
struct PromptBounds {
    window: u64,
    /// The largest prompt worth sending: the window, or less after a refusal.
    limit: u64,
    threshold: u64,
}

impl PromptBounds {
    fn new(state: &State, settings: &WindowSettings, was_refused: bool) -> Self {
        let tokens = settings.window(state);
        // Ignore a count by which system text and tools alone would exceed the window: the call succeeded, so
        // that cannot be true.
        let is_absurd = state.gauge.contradicts(tokens)
            && state.gauge.estimate_within(tokens) < super::fixed_tokens(state) + SMALLEST_RESULT;
        let [window, threshold] = [tokens, settings.threshold(tokens)]
            .map(|bound| if is_absurd { bound } else { state.gauge.estimate_within(bound) });
        let size = state.prompt.tokens();
        if was_refused {
            Self { window, limit: window.min(size - 1), threshold: threshold.min(size / 4 * 3) }
        } else {
            Self { window, limit: window, threshold }
        }
    }

    /// The size above which the prompt is shrunk. It stays well above `least`, the smallest possible prompt,
    /// because otherwise every step would shrink the prompt again.
    fn trigger(&self, least: u64) -> u64 {
        self.threshold.max(least.saturating_add(self.limit / 8).min(self.limit))
    }
}

/// The old memory records to drop, since summaries never replace records. Once they pass a quarter
/// of the threshold, the oldest are dropped down to an eighth. All are dropped if the prompt would
/// not fit otherwise.
fn excess_records(state: &State, least: u64, bounds: &PromptBounds) -> Vec<usize> {
    let (history, mut records) = (state.history(), state.stale_records());
    if least + SMALLEST_SUMMARY > bounds.limit {
        return records;
    }
    let mut left: u64 = records.iter().map(|index| history.tokens_at(*index)).sum();
    let goal = if left > bounds.threshold / 4 { bounds.threshold / 8 } else { left };
    records.retain(|index| {
        let goes = left > goal;
        left -= history.tokens_at(*index);
        goes
    });
    records
}

/// Shortens each result that the model has not seen to `budget`, and all together to the free room. If little
/// room is free, the results may take half of the room that could be freed.
fn fit_new_results(
    results: &[IndexedToolResult<'_>],
    budget: u64,
    size: u64,
    least: u64,
    bounds: &PromptBounds,
) -> Vec<Shortening> {
    let trigger = bounds.trigger(least);
    let others = size - results.iter().map(|result| result.tokens).sum::<u64>();
    let allowance = trigger.saturating_sub(others).max(trigger.saturating_sub(least) / 2);
    let wanted = |result: &IndexedToolResult<'_>| {
        result.tokens.min(budget.saturating_add(result.attachment_tokens()))
    };
    let share = fair_share(results.iter().map(wanted).collect(), allowance).max(SMALLEST_RESULT);
    let too_large = results.iter().filter(|result| result.tokens > wanted(result).min(share));
    too_large.filter_map(|result| result.cut_to(share, budget)).collect()
}

/// Frees many tokens in one step: shortens old results if that frees a third of the possible gain, and
/// otherwise summarises.
fn make_room(
    state: &State,
    essentials: &EssentialMessages<'_>,
    bounds: &PromptBounds,
    attempts: &FitAttempts,
) -> Option<NextStep> {
    let size = state.prompt.tokens();
    let least = essentials.tokens_after(essentials.latest_cut());
    let (trigger, must) = (bounds.trigger(least), size > bounds.limit);
    if size <= trigger || (attempts.summaries > 0 && !must && !attempts.summarizer_failed) {
        return None;
    }
    let spare = trigger.saturating_sub(least);
    let recent = essentials.cut_leaving((spare / 4).min(MOST_RECENT_TOKENS));
    let [older, all] =
        [recent, state.seen].map(|end| ShortenableResults::before(end, state, essentials));
    let goal = trigger - spare / 3;
    if let Some(enough) =
        [&older, &all].into_iter().find(|old| old.gain > 0 && size - old.gain <= goal)
    {
        return Some(enough.shorten(state));
    }

    if !attempts.summarizer_failed && attempts.summaries < MOST_SUMMARIES {
        // A second summary for one call cuts deeper, since the first summary left too much.
        let ends = [recent, essentials.latest_cut(), essentials.deepest_cut()];
        let ends = &ends[usize::from(attempts.summaries > 0)..if must { 3 } else { 2 }];
        let helps = |cut: &HistoryCut| {
            let fits = essentials.tokens_after(cut.replaced) + SMALLEST_SUMMARY <= bounds.limit;
            let is_over_the_window = size > bounds.window && cut.removed(state).next().is_some();
            fits && (cut.removes_conversation(state) || is_over_the_window)
        };
        if let Some(cut) = ends.iter().map(|end| essentials.cut_at(*end)).find(helps) {
            return Some(NextStep::Act(Action::Summarize(cut)));
        }
    }
    (all.gain > 0 && (must || size - all.gain <= trigger)).then(|| all.shorten(state))
}

/// Results that the model has seen, and that are worth shortening.
struct ShortenableResults<'a> {
    results: Vec<IndexedToolResult<'a>>,
    /// The fewest tokens that shortening these results frees.
    gain: u64,
}

impl<'a> ShortenableResults<'a> {
    fn before(end: usize, state: &'a State, essentials: &EssentialMessages<'_>) -> Self {
        let indexes = (0..end.min(state.seen)).filter(|index| !essentials.is_skill_in_use(*index));
        let mut results = IndexedToolResult::among(state, indexes);
        results.retain(|result| {
            result.tokens > SMALLEST_RESULT + SMALLEST_RESULT / 2 && result.can_shrink()
        });
        let gain = results.iter().map(|result| result.tokens - SMALLEST_RESULT).sum();
        Self { results, gain }
    }

    fn shorten(&self, state: &State) -> NextStep {
        let skills = bodies_in(state.history(), 0..state.history().len());
        let reduce = |result: &IndexedToolResult<'_>| {
            result.reduced(skills.get(&result.index).map(|name| &**name))
        };
        NextStep::Stage(StagedWork::Shorten(self.results.iter().map(reduce).collect()))
    }
}

fn cause_of(state: &State, window: u64, least: u64) -> TooLargeCause {
    let history = state.history();
    let input = history.last().filter(|last| matches!(last.origin, Origin::Delivery { .. }));
    match state.open_turn() {
        _ if super::fixed_tokens(state) + SMALLEST_SUMMARY > window => TooLargeCause::Agent,
        Some(turn) if turn.has_reply => TooLargeCause::Turn,
        _ => {
            let input = input.map_or(0, |_| history.tokens_at(history.len() - 1));
            if least - input + SMALLEST_SUMMARY > window {
                TooLargeCause::Agent
            } else {
                TooLargeCause::Input
            }
        }
    }
}

fn does_not_fit(
    state: &State,
    settings: &WindowSettings,
    cause: TooLargeCause,
    estimate: u64,
) -> Error {
    let window = settings.window(state);
    let largest = sources::largest_fixed(state, settings);
    let tokens = state.gauge.size(estimate).max(window + 1);
    Error::DoesNotFit(PromptTooLarge { cause, tokens, window, largest })
}
