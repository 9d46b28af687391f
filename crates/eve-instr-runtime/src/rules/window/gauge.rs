//! Measuring a prompt's size: our estimate, corrected by the provider's counts when they are plausible.

use eve_instr_model::{Prompt, Usage};
use serde::{Deserialize, Serialize};

use super::scale;

/// A provider's count is trusted if it is within this factor of our estimate.
const TOLERANCE: u64 = 3;
/// The tokens that a chat template and a provider's tool preamble may add to any prompt.
const TEMPLATE_TOKENS: u64 = 1_000;
/// A prompt must grow by this many tokens to show whether counts follow its size.
const TELLING_GROWTH: u64 = 32;
/// No server truncates its input to fewer tokens than this.
const SMALLEST_PLATEAU: u64 = 1_024;

/// Converts between our token estimates and a provider's counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TokenGauge {
    /// The last count that was trusted.
    anchor: TokenReading,
    /// The last count, trusted or not, with our estimate of the prompt without reasoning and attachments.
    latest: TokenReading,
    /// Whether counts have been seen to rise with the prompt.
    has_followed: bool,
    plateau: TokenPlateau,
    /// The size of the largest prompt that was answered since the last refusal.
    pub(super) largest_accepted: u64,
}

/// One prompt's tokens, as the provider counted them and as we estimated them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct TokenReading {
    counted: u64,
    estimated: u64,
}

/// Consecutive calls whose prompts grew while the provider's counts did not, which suggests truncation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct TokenPlateau {
    calls: u32,
    growth: u64,
    highest_count: u64,
}

impl TokenGauge {
    /// Records that `prompt` was answered, with the provider's count of its tokens if there is one.
    pub(in crate::rules) fn note_reply(&mut self, prompt: &Prompt, usage: Option<Usage>) {
        let estimated = prompt.tokens();
        // Servers that do not count report zero. A count that is all cache reads may have been raised to
        // them, and would stay flat while the prompt grows.
        if let Some(usage) = usage.filter(|usage| usage.input > usage.cache_read.unwrap_or(0)) {
            self.note_count(usage.input, estimated, estimated - prompt.messages.opaque_tokens());
        }
        self.largest_accepted = self.largest_accepted.max(self.size(estimated));
    }

    fn note_count(&mut self, counted: u64, estimated: u64, plain: u64) {
        let is_plausible = counted >= estimated / TOLERANCE
            && counted <= estimated.saturating_mul(TOLERANCE).saturating_add(TEMPLATE_TOKENS);
        let earlier = self.latest;
        let mut lags = false;
        match plain.checked_sub(earlier.estimated).filter(|_| earlier.counted > 0) {
            Some(growth) if growth < TELLING_GROWTH => lags = self.plateau.calls > 0,
            Some(growth) => {
                let rise = counted.saturating_sub(earlier.counted);
                lags = rise < growth / 2;
                self.has_followed |= is_plausible && rise >= growth / TOLERANCE;
                // A count that falls far measures something else, such as only the uncached tokens.
                if rise < growth / 8 && counted >= earlier.counted / 2 {
                    self.plateau.calls = self.plateau.calls.saturating_add(1);
                    self.plateau.growth += growth;
                    self.plateau.highest_count =
                        self.plateau.highest_count.max(counted).max(earlier.counted);
                } else {
                    self.forget_plateau();
                }
                self.latest = TokenReading { counted, estimated: plain };
            }
            None => {
                self.forget_plateau();
                self.latest = TokenReading { counted, estimated: plain };
            }
        }
        if is_plausible && !lags {
            self.anchor = TokenReading { counted, estimated };
        }
    }

    /// After a refusal, the size of earlier accepted prompts no longer predicts what the server accepts.
    pub(in crate::rules) fn note_refusal(&mut self) {
        self.largest_accepted = 0;
    }

    pub(in crate::rules) fn forget_plateau(&mut self) {
        self.plateau = TokenPlateau::default();
    }

    /// The token count at which the server silently truncates its input, if truncation has been detected.
    pub(super) fn ceiling(&self) -> Option<u64> {
        let TokenPlateau { calls, growth, highest_count } = self.plateau;
        let is_clear = self.has_followed && calls >= 2 && growth >= highest_count / 10;
        (is_clear && highest_count >= SMALLEST_PLATEAU).then_some(highest_count)
    }

    /// Converts `estimate` to the provider's tokens: the last count plus an estimate for new text. A shrunken
    /// prompt is scaled instead, since a true count minus an overestimate could be zero.
    pub(crate) fn size(&self, estimate: u64) -> u64 {
        let TokenReading { counted, estimated } = self.anchor;
        match estimate.checked_sub(estimated) {
            Some(new) => {
                let (real, ours) = self.rate();
                counted.saturating_add(scale(new, real, ours))
            }
            None => scale(estimate, counted, estimated),
        }
    }

    /// The largest estimate whose [`size`](Self::size) is within `size`.
    pub(super) fn estimate_within(&self, size: u64) -> u64 {
        let TokenReading { counted, estimated } = self.anchor;
        match size.checked_sub(counted) {
            Some(more) => estimated.saturating_add(self.estimate_of_new(more)),
            None => scale(size, estimated, counted),
        }
    }

    /// Converts `size`, in the provider's tokens, to our estimate, for text that has not been counted.
    pub(super) fn estimate_of_new(&self, size: u64) -> u64 {
        let (real, ours) = self.rate();
        scale(size, ours, real)
    }

    /// The part of `estimate` that no provider's count covers.
    pub(super) fn uncounted(&self, estimate: u64) -> u64 {
        estimate.checked_sub(self.anchor.estimated).unwrap_or(estimate)
    }

    /// Whether the last trusted count exceeds `window`, in which case the count or the window is wrong.
    pub(super) fn contradicts(&self, window: u64) -> bool {
        self.anchor.counted > window
    }

    /// The ratio of real to estimated tokens in new text, which is never below one. A short prompt
    /// barely moves the ratio, since its count is mostly the chat template.
    fn rate(&self) -> (u64, u64) {
        let TokenReading { counted, estimated } = self.anchor;
        (counted.max(estimated) + 2 * TEMPLATE_TOKENS, estimated + 2 * TEMPLATE_TOKENS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A gauge after prompts with these counts and estimates.
    fn after(readings: &[(u64, u64)]) -> TokenGauge {
        let mut gauge = TokenGauge::default();
        for (counted, estimated) in readings {
            gauge.note_count(*counted, *estimated, *estimated);
        }
        gauge
    }

    #[test]
    fn a_count_corrects_the_estimate_unless_it_is_far_from_it() {
        assert_eq!(after(&[]).size(700), 700);
        let gauge = after(&[(4000, 2000)]);
        assert_eq!([2000, 2100, 400].map(|estimate| gauge.size(estimate)), [4000, 4150, 800]);
        assert_eq!([4150, 800].map(|size| gauge.estimate_within(size)), [2100, 400]);
        for far in [1, 600, 7001, u64::MAX] {
            assert_eq!(after(&[(far, 2000)]).size(2000), 2000, "{far}");
        }
    }

    #[test]
    fn only_a_count_that_followed_and_then_stopped_is_a_ceiling() {
        let cases: [(&[_], _); 7] = [
            (&[(3000, 2900), (3600, 3400), (4096, 4400), (4096, 4900), (4050, 5400)], Some(4096)),
            (
                &[(1000, 900), (1600, 1500), (2048, 30_000), (2048, 30_200), (2048, 30_400)],
                Some(2048),
            ),
            // One flat count is not a ceiling, and nor is a count that never rose with the prompt.
            (&[(3000, 2900), (3600, 3400), (3600, 3900)], None),
            (&[(4096, 3000), (4096, 4000), (4096, 5000), (4096, 6000)], None),
            // Counts of the uncached part, and a prompt that shrank.
            (&[(3000, 2900), (3600, 3400), (500, 3900), (500, 4400), (500, 4900)], None),
            (&[(3000, 2900), (3600, 3400), (3600, 3900), (2000, 1900), (2000, 2400)], None),
            // Small increases accumulate until they reach `TELLING_GROWTH`.
            (&[(3000, 2900), (3600, 3400), (3610, 3410), (3620, 3420), (3700, 3500)], None),
        ];
        for (readings, ceiling) in cases {
            assert_eq!(after(readings).ceiling(), ceiling, "{readings:?}");
        }
    }
}
