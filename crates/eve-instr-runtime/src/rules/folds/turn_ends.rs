//! Where each turn ends among a journal's entries.

use eve_instr_model::journal::Entry;

use super::{ImpliedFact, bookkeeping};
use crate::Error;

#[derive(Default)]
pub(crate) struct TurnEnds {
    entries: usize,
    /// For each turn that has ended, how many entries there are through its end.
    ends: Vec<usize>,
    /// The entry count at the end of the latest turn, or of a later clear or summary. The next turn's entries
    /// begin here, since its handlers stage entries before its `TurnStarted`.
    settled: usize,
    /// How many entries come before the open turn.
    open_since: Option<usize>,
    /// What `open_since` was for the latest turn that has ended.
    ended_since: Option<usize>,
}

impl TurnEnds {
    pub(crate) fn of<'a>(entries: impl Iterator<Item = (&'a Entry, ImpliedFact<'a>)>) -> Self {
        let mut ends = Self::default();
        entries.for_each(|(entry, implied)| ends.apply(entry, implied));
        ends
    }

    fn apply(&mut self, entry: &Entry, implied: ImpliedFact<'_>) {
        match entry {
            Entry::SessionStarted { .. } | Entry::TurnStarted(_) => {
                self.open_since.get_or_insert(self.settled);
            }
            Entry::TurnReopened => {
                self.ends.pop();
                self.open_since = self.ended_since;
            }
            Entry::TurnEnded(_) => {
                self.ends.push(self.entries + 1);
                (self.ended_since, self.settled) = (self.open_since.take(), self.entries + 1);
            }
            Entry::Cleared { .. }
            | Entry::Compacted { .. }
            | Entry::Summarized(_)
            | Entry::CallFailed(_)
            | Entry::Wasted(_) => self.settled = self.entries + 1,
            // State that a memory provider set while capturing a turn belongs to that turn.
            Entry::Captured => {
                self.settled = self.entries + 1;
                if let (ImpliedFact::CaptureOfLastTurn, Some(end)) = (implied, self.ends.last_mut())
                {
                    *end = self.settled;
                }
            }
            Entry::Deployed(_)
            | Entry::Context(_)
            | Entry::Call { .. }
            | Entry::Replied { .. }
            | Entry::LimitReached
            | Entry::Recorded(_)
            | Entry::LimitLifted(_)
            | Entry::Tool { .. }
            | Entry::Shortened(_)
            | Entry::Restored
            | bookkeeping!() => {}
        }
        self.entries += 1;
    }

    pub(crate) fn ended(&self) -> u64 {
        self.ends.len() as u64
    }

    /// How many entries a fork copies: through the end of `turn`, or for `None`, all before the open turn.
    pub(crate) fn entries_through(&self, turn: Option<u64>) -> Result<usize, Error> {
        let ended = self.ended();
        match (turn, self.open_since) {
            (None, None) => Ok(self.entries),
            // Cutting here, and not at the end of the turn before, keeps a clear that came between.
            (None, Some(index)) if ended > 0 => Ok(index),
            (turn, _) => {
                let turn = turn.unwrap_or(1);
                let index = turn.checked_sub(1).and_then(|index| usize::try_from(index).ok());
                index
                    .and_then(|index| self.ends.get(index).copied())
                    .ok_or(Error::NoSuchTurn { turn, ended })
            }
        }
    }
}
