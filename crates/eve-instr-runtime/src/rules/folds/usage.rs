//! The token usage that entries record.

use eve_instr_model::{Usage, journal::Entry};

use super::bookkeeping;

/// The usage that `entry` records, which belongs to the latest call.
pub(crate) fn usage_in(entry: &Entry) -> Option<Usage> {
    match entry {
        Entry::Replied { usage, .. } | Entry::Summarized(usage) => *usage,
        Entry::Wasted(usage) => Some(*usage),
        Entry::Call { .. }
        | Entry::CallFailed(_)
        | Entry::Compacted { .. }
        | Entry::TurnEnded(_)
        | Entry::Deployed(_)
        | Entry::SessionStarted { .. }
        | Entry::TurnStarted(_)
        | Entry::TurnReopened
        | Entry::Context(_)
        | Entry::LimitReached
        | Entry::LimitLifted(_)
        | Entry::Captured
        | Entry::Cleared { .. }
        | Entry::Shortened(_)
        | Entry::Restored
        | Entry::Recorded(_)
        | Entry::Tool { .. }
        | bookkeeping!() => None,
    }
}
