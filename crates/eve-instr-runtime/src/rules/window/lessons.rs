//! What a session learns of its window, and what it then reports.

use eve_instr_model::journal::{Entry, LoweredWindow};
use eve_instr_providers::stated_window;

use super::{Efforts, WindowSettings, fixed_tokens, room::Refusal, sources};
use crate::{Evidence, Warning, rules::Draft};

/// A smaller number in a refusal is not a window.
const SMALLEST_STATED: u64 = 512;
/// A guess leaves at least this much beside system text and tools, so that it strands no session.
const SMALLEST_GUESSED_ROOM: u64 = 2_048;

/// The window that `refusal` states, if it can be believed.
pub(super) fn believed_window(refusal: &str) -> Option<u64> {
    stated_window(refusal).filter(|tokens| *tokens >= SMALLEST_STATED)
}

impl Draft {
    pub(in crate::rules) fn learn_from_refusal(
        &mut self,
        refusal: &str,
        settings: &WindowSettings,
        efforts: &mut Efforts,
    ) -> Option<Warning> {
        let state = self.state();
        let size = state.size();
        let stated = believed_window(refusal).map(|tokens| (tokens, Evidence::Stated));
        let least = state.gauge.size(fixed_tokens(state)).saturating_add(SMALLEST_GUESSED_ROOM);
        let guess = (size / 4 * 3).max(state.gauge.largest_accepted()).max(least);
        let lesson = stated.or((guess < size).then_some((guess, Evidence::Refused)));
        efforts.note_refusal(Refusal {
            text: refusal.into(),
            estimate: state.prompt.tokens(),
            reply_limit: settings.reply_limit(state),
        });
        self.stage(Entry::Overflowed(size));
        let (tokens, evidence) = lesson?;
        self.lower_window(tokens, evidence, settings)
    }

    pub(in crate::rules) fn notice_dropped_input(
        &mut self,
        settings: &WindowSettings,
    ) -> Option<Warning> {
        self.lower_window(self.state().gauge.ceiling()?, Evidence::CountStopped, settings)
    }

    /// Forgets what was learned once another window is stated.
    pub(in crate::rules) fn drop_outdated_window(&mut self, settings: &WindowSettings) {
        if self.state().lowered_window.is_some() && settings.learned(self.state()).is_none() {
            self.stage(Entry::WindowReset);
        }
    }

    /// Reports system text and tools that take four fifths of the window, once for as long as they do.
    pub(crate) fn notice_crowding(&mut self, settings: &WindowSettings) -> Option<Warning> {
        let state = self.state();
        let (tokens, window) = (state.gauge.size(fixed_tokens(state)), settings.window(state));
        // The gap between the two marks keeps a count that wavers from being reported again.
        let mark = if state.is_crowded { window / 3 * 2 } else { window / 5 * 4 };
        let is_crowded = tokens > mark;
        if is_crowded == state.is_crowded {
            return None;
        }
        let largest = sources::largest_fixed(state, false);
        self.stage(Entry::Crowded(is_crowded));
        is_crowded.then_some(Warning::Crowded { tokens, window, largest })
    }

    fn lower_window(
        &mut self,
        tokens: u64,
        evidence: Evidence,
        settings: &WindowSettings,
    ) -> Option<Warning> {
        (tokens < settings.window(self.state())).then(|| {
            self.stage(Entry::WindowLowered(LoweredWindow { tokens, stated: settings.stated }));
            Warning::WindowLowered { tokens, evidence }
        })
    }
}
