//! The one measure of a prompt's size.

use serde::{Deserialize, Serialize};

/// Corrects estimates by what the provider last counted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gauge {
    counted: u64,
    /// Our estimate of the prompt that was counted.
    estimated: u64,
}

impl Gauge {
    pub(super) fn calibrate(&mut self, counted: u64, estimated: u64) {
        // Servers that do not count report zero.
        if counted > 0 {
            *self = Self { counted, estimated };
        }
    }

    /// The last count plus an estimate for what is new. A prompt that has shrunk is scaled, since
    /// subtracting a high estimate from a true count could leave nothing.
    pub(crate) fn size(self, estimate: u64) -> u64 {
        match estimate.checked_sub(self.estimated) {
            Some(new) => self.counted.saturating_add(new),
            None => scale(estimate, self.counted, self.estimated),
        }
    }

    /// The estimate at which text like that last counted has at most `size` tokens.
    pub(super) fn estimate_within(self, size: u64) -> u64 {
        if self.counted > self.estimated { scale(size, self.estimated, self.counted) } else { size }
    }
}

/// `value * times / over`, for results that fit.
fn scale(value: u64, times: u64, over: u64) -> u64 {
    (u128::from(value) * u128::from(times) / u128::from(over)) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_count_corrects_the_estimate() {
        let mut gauge = Gauge::default();
        assert_eq!(gauge.size(700), 700);
        gauge.calibrate(2000, 1000);
        gauge.calibrate(0, 1200);
        assert_eq!([gauge.size(1000), gauge.size(1050), gauge.size(400)], [2000, 2050, 800]);
        assert_eq!(gauge.estimate_within(800), 400);
    }
}
