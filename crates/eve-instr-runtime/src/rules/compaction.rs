//! When to compact, and where to cut.

use eve_instr_model::{Message, MessageRole, Origin};

use super::{State, state::is_pinned};

const MAX_RECENT_TOKENS: u64 = 20_000;

/// The size past which a call is preceded by compaction: 90% of the window.
fn threshold(state: &State, window: u64) -> u64 {
    let window = state.window(window);
    window - window / 10
}

pub(crate) fn is_due(state: &State, window: u64) -> bool {
    state.size() > threshold(state, window)
}

/// How many of the oldest messages automatic compaction replaces.
///
/// It keeps recent messages and whatever the model has not seen, and never parts a tool call from
/// its results.
pub(crate) fn automatic_cut(state: &State, window: u64) -> Option<usize> {
    let history = state.history();
    let fixed = state.prompt.tokens() - history.tokens();
    let room = state.gauge.estimate_within(threshold(state, window)).saturating_sub(fixed);
    let recent = state.gauge.estimate_within(MAX_RECENT_TOKENS).min(room / 2);

    let can_cut =
        |cut: &usize| history.get(*cut).is_none_or(|next| next.role() != MessageRole::Tool);
    let fits = |cut: &usize| history.tokens() - history.tokens_before(*cut) <= recent;
    let mut cuts = (0..=state.seen.min(history.len())).rev().filter(can_cut);
    let latest = cuts.next()?;
    worthwhile(state, cuts.take_while(fits).last().unwrap_or(latest))
}

/// How many of the oldest messages belong to finished turns.
pub(crate) fn requested_cut(state: &State) -> Option<usize> {
    let cut = state.open_turn().map_or(state.history().len(), |turn| turn.first_message);
    worthwhile(state, cut)
}

/// The estimated tokens that one summary call may have, leaving room for its answer.
pub(crate) fn summary_budget(state: &State, window: u64) -> u64 {
    state.gauge.estimate_within(threshold(state, window) / 4 * 3)
}

/// Summarising only a summary, or only what opened the session, gains nothing.
fn worthwhile(state: &State, cut: usize) -> Option<usize> {
    let is_conversation =
        |message: &Message| !is_pinned(message) && message.origin != Origin::Summary;
    state.history().iter().take(cut).any(is_conversation).then_some(cut)
}
