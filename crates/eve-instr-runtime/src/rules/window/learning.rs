//! Learning a smaller context window from a server's refusals and counts, with the warnings for it.

use eve_instr_model::{
    ModelError,
    journal::{Entry, LoweredWindow},
};

use super::{FitAttempts, WindowSettings, fit::OverflowRefusal, fixed_tokens, sources};
use crate::{Evidence, Warning, rules::Draft};

/// The smallest number in a refusal that is trusted to be the window's size.
const SMALLEST_STATED: u64 = 512;
/// A guessed window leaves at least this many tokens after system text and tools, so the session stays
/// usable.
const SMALLEST_GUESSED_ROOM: u64 = 2_048;

/// The window that `refusal` states, if that window is plausible.
pub(super) fn believed_window(refusal: &ModelError) -> Option<u64> {
    refusal.window.filter(|tokens| *tokens >= SMALLEST_STATED)
}

pub(in crate::rules) fn learn_from_refusal(
    draft: &mut Draft,
    refusal: &ModelError,
    settings: &WindowSettings,
    attempts: &mut FitAttempts,
) -> Option<Warning> {
    let state = draft.state();
    let size = state.size();
    let stated = believed_window(refusal).map(|tokens| (tokens, Evidence::Stated));
    let least = state.gauge.size(fixed_tokens(state)).saturating_add(SMALLEST_GUESSED_ROOM);
    let guess = (size / 4 * 3).max(state.gauge.largest_accepted).max(least);
    let lowered = stated.or((guess < size).then_some((guess, Evidence::Refused)));
    attempts.note_refusal(OverflowRefusal {
        error: refusal.clone(),
        estimate: state.prompt.tokens(),
        reply_limit: settings.reply_limit(state),
    });
    draft.stage(Entry::Overflowed(size));
    let (tokens, evidence) = lowered?;
    lower_window(draft, tokens, evidence, settings)
}

pub(in crate::rules) fn notice_dropped_input(
    draft: &mut Draft,
    settings: &WindowSettings,
) -> Option<Warning> {
    lower_window(draft, draft.state().gauge.ceiling()?, Evidence::CountStopped, settings)
}

/// Forgets the learned window once the program or the agent configures a different window.
pub(in crate::rules) fn drop_outdated_window(draft: &mut Draft, settings: &WindowSettings) {
    if draft.state().lowered_window.is_some() && settings.learned(draft.state()).is_none() {
        draft.stage(Entry::WindowReset);
    }
}

/// Warns when system text and tools come to take four fifths of the window, once for each crossing.
pub(crate) fn notice_crowding(draft: &mut Draft, settings: &WindowSettings) -> Option<Warning> {
    let state = draft.state();
    let (tokens, window) = (state.gauge.size(fixed_tokens(state)), settings.window(state));
    // The threshold is lower once reported, so that a fluctuating count does not repeat the warning.
    let mark = if state.is_crowded { window / 3 * 2 } else { window / 5 * 4 };
    let is_crowded = tokens > mark;
    if is_crowded == state.is_crowded {
        return None;
    }
    let largest = sources::largest_fixed(state, settings);
    draft.stage(Entry::Crowded(is_crowded));
    is_crowded.then_some(Warning::Crowded { tokens, window, largest })
}

fn lower_window(
    draft: &mut Draft,
    tokens: u64,
    evidence: Evidence,
    settings: &WindowSettings,
) -> Option<Warning> {
    (tokens < settings.window(draft.state())).then(|| {
        draft.stage(Entry::WindowLowered(LoweredWindow { tokens, stated: settings.stated }));
        Warning::WindowLowered { tokens, evidence }
    })
}
