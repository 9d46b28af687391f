//! Refusals (uses of unsupported APIs) that have not been reported yet. A refusal that fails its job is
//! reported as that failure, and not a second time as a warning.

use super::failure::Failure;
use crate::diagnostic::Diagnostic;

/// Bounds the refusals that a loop can queue before its job ends.
const MOST_HELD: usize = 256;

/// Each refusal, with the id of the newest job at the time.
#[derive(Default)]
pub(super) struct UnsupportedUses(Vec<(Diagnostic, u32)>);

impl UnsupportedUses {
    pub(super) fn hold(&mut self, refusal: Diagnostic, latest_job: u32) {
        if self.0.len() < MOST_HELD && self.0.iter().all(|(held, _)| *held != refusal) {
            self.0.push((refusal, latest_job));
        }
    }

    pub(super) fn drop_those_in(&mut self, failure: &Failure) {
        self.0.retain(|(refusal, _)| !failure.repeats(&refusal.message));
    }

    /// Removes and returns the refusals that no running job can have caused. `oldest_running` is the lowest
    /// id of a running job.
    pub(super) fn take_due(&mut self, oldest_running: Option<u32>) -> Vec<Diagnostic> {
        let is_due = |(_, latest): &mut (_, u32)| oldest_running.is_none_or(|job| job > *latest);
        self.0.extract_if(.., is_due).map(|(refusal, _)| refusal).collect()
    }
}
