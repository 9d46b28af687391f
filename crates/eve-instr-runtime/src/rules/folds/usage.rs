//! The token usage that entries record, and the call that it belongs to.

use eve_instr_model::{ModelProfile, Timestamp, Usage, journal::Entry};
use serde::{Deserialize, Serialize};

use super::{ImpliedFact, bookkeeping};

/// Follows the call that usage belongs to. Users store its JSON, as part of a `ChargeCursor`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CallTracker {
    /// The model of the session's ordinary calls. Empty until an entry names one.
    model: String,
    call: Option<LatestCall>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LatestCall {
    pub(crate) at: Timestamp,
    summarizer: Option<String>,
    /// Whether a fork copied the call from another session.
    #[serde(default)]
    pub(crate) is_copy: bool,
}

impl LatestCall {
    pub(crate) fn is_summary(&self) -> bool {
        self.summarizer.is_some()
    }
}

impl CallTracker {
    pub(crate) fn apply(&mut self, entry: &Entry, implied: ImpliedFact<'_>) {
        if let Entry::Model(model) = entry {
            self.model.clone_from(&model.id);
        }
        match entry {
            Entry::Call { at, summary, .. } => {
                let summarizer = summary.as_ref().map(|summary| summary.model.id.clone());
                let is_copy = implied == ImpliedFact::CopiedCall;
                self.call = Some(LatestCall { at: *at, summarizer, is_copy });
            }
            Entry::TurnEnded(_) => self.call = None,
            Entry::Replied { .. }
            | Entry::Summarized(_)
            | Entry::Wasted(_)
            | Entry::CallFailed(_)
            | Entry::Compacted { .. }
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
            | bookkeeping!() => {}
        }
    }

    /// The latest call and its model's id, until its turn ends.
    pub(crate) fn latest(&self) -> Option<(&LatestCall, &str)> {
        let call = self.call.as_ref()?;
        let model = call.summarizer.as_deref().unwrap_or(&self.model);
        Some((call, if model.is_empty() { ModelProfile::UNNAMED } else { model }))
    }
}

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
