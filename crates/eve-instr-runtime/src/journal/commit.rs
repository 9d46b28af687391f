//! A decoded commit. Only this module interprets the facts that an entry's position implies.

use eve_instr_model::{
    Timestamp,
    journal::{self, DecodeError, DecodedCommit, Entry},
};
use eve_instr_store::{Record, Revision};

use crate::rules::{State, folds::ImpliedFact};

/// The entries of one commit.
pub(crate) struct StoredCommit {
    pub(crate) revision: Revision,
    pub(crate) entries: Vec<Entry>,
    /// Whether the entries were verified by a checksum. Format 1 has no checksums.
    pub(crate) is_checked: bool,
    /// When the entries occurred. Format 1 does not record this.
    pub(crate) at: Option<Timestamp>,
    /// The commit as it is stored.
    pub(crate) bytes: Vec<u8>,
    /// Whether the reader saw only changes of state between a `TurnEnded` and this commit.
    pub(super) is_after_turn_end: bool,
}

impl StoredCommit {
    pub(crate) fn decode(Record { revision, entries: bytes }: Record) -> Result<Self, DecodeError> {
        let DecodedCommit { entries, is_checked, at } = journal::decode(&bytes, revision)?;
        Ok(Self { revision, entries, is_checked, at, bytes, is_after_turn_end: false })
    }

    /// Applies `entry` to `state`, or returns false if the entry reveals damage. In a commit with no
    /// checksum, damage is detected by comparing a call's stored digest with the rebuilt prompt.
    pub(crate) fn try_apply(&self, entry: &Entry, state: &mut State) -> bool {
        if let (false, Entry::Call { prompt, summary: None, .. }) = (self.is_checked, entry)
            && *prompt != state.prompt.digest()
        {
            return false;
        }
        state.apply(entry);
        true
    }

    /// Applies all entries to `state`. Returns false if any of them reveals damage.
    pub(crate) fn apply_to(&self, state: &mut State) -> bool {
        let mut is_whole = true;
        for entry in &self.entries {
            is_whole &= self.try_apply(entry, state);
        }
        is_whole
    }

    /// Each entry, with what its position implies.
    pub(crate) fn annotated(&self) -> impl Iterator<Item = (&Entry, ImpliedFact<'_>)> {
        self.entries.iter().enumerate().map(|(index, entry)| (entry, self.implied_at(index)))
    }

    /// What the position of the entry at `index` implies.
    pub(crate) fn implied_at(&self, index: usize) -> ImpliedFact<'_> {
        let (earlier, is_last) = (&self.entries[..index], index + 1 == self.entries.len());
        match (earlier.last(), &self.entries[index]) {
            // A live call always ends its commit, so a call with entries after it was copied by a fork.
            (_, Entry::Call { .. }) if !is_last => ImpliedFact::CopiedCall,
            (_, Entry::Wasted(_)) if has_failed(earlier) => ImpliedFact::UsageOfFailedCall,
            (Some(Entry::StateChanged(values)), Entry::Tool { .. }) => {
                ImpliedFact::ToolState(values)
            }
            (_, Entry::Captured) if self.follows_turn_end(index) => ImpliedFact::CaptureOfLastTurn,
            _ => ImpliedFact::Nothing,
        }
    }

    /// Whether only changes of state lie between the end of a turn and the entry at `index`.
    pub(super) fn follows_turn_end(&self, index: usize) -> bool {
        let is_of_state =
            |entry: &&Entry| matches!(entry, Entry::StateChanged(_) | Entry::StateEdited(_));
        let other = self.entries[..index].iter().rfind(|entry| !is_of_state(entry));
        other.map_or(self.is_after_turn_end, |entry| matches!(entry, Entry::TurnEnded(_)))
    }

    /// The time of each entry. A call is stored when it is made, so the entries that lead up to a call take
    /// its time. This holds in a fork too, where they share a commit with the call's outcome.
    pub(crate) fn times(&self) -> Vec<Option<Timestamp>> {
        let mut time = self.at;
        let latest_first = self.entries.iter().rev().map(|entry| {
            if let Entry::Call { at, .. } = entry {
                time = Some(*at);
            }
            time
        });
        let mut times: Vec<_> = latest_first.collect();
        times.reverse();
        times
    }
}

/// Whether `entries` record a failure of the latest call.
fn has_failed(entries: &[Entry]) -> bool {
    let mut since_call = entries.iter().rev().take_while(|it| !matches!(it, Entry::Call { .. }));
    since_call.any(|entry| matches!(entry, Entry::CallFailed(_)))
}
