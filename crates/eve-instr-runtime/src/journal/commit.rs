//! A commit as it is read back. The facts that the format gives by position are read here and
//! nowhere else.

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
    /// Whether a checksum vouches for the entries. Format 1 has none.
    pub(crate) is_checked: bool,
    /// When the entries came about. Format 1 does not say.
    pub(crate) at: Option<Timestamp>,
    /// The commit as it is stored.
    pub(crate) bytes: Vec<u8>,
    /// How many entries lie between the latest end of a turn and this commit, if a reader has seen one.
    pub(super) since_turn_end: Option<usize>,
}

impl StoredCommit {
    pub(crate) fn decode(Record { revision, entries: bytes }: Record) -> Result<Self, DecodeError> {
        let DecodedCommit { entries, is_checked, at } = journal::decode(&bytes, revision)?;
        Ok(Self { revision, entries, is_checked, at, bytes, since_turn_end: None })
    }

    /// Applies one of the entries, unless the entry shows that the state is damaged. With no checksum,
    /// the digest in a call's record still vouches for all that the call was given.
    pub(crate) fn applies(&self, entry: &Entry, state: &mut State) -> bool {
        if let (false, Entry::Call { prompt, summary: None, .. }) = (self.is_checked, entry)
            && *prompt != state.prompt.digest()
        {
            return false;
        }
        state.apply(entry);
        true
    }

    /// Applies the entries, and says whether none of them shows that the state is damaged.
    pub(crate) fn apply_to(&self, state: &mut State) -> bool {
        let mut is_whole = true;
        for entry in &self.entries {
            is_whole &= self.applies(entry, state);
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
            // A call is committed before it is made, so only a fork's copy has more after it.
            (_, Entry::Call { .. }) if !is_last => ImpliedFact::CopiedCall,
            (_, Entry::Wasted(_)) if has_failed(earlier) => ImpliedFact::UsageOfFailedCall,
            (Some(Entry::StateChanged(values)), Entry::Tool { .. }) => {
                ImpliedFact::ToolState(values)
            }
            // Only a change of state can stand between a turn's end and its capture.
            (_, Entry::Captured) if matches!(self.distance_from_turn_end(index), Some(..=1)) => {
                ImpliedFact::CaptureOfLastTurn
            }
            _ => ImpliedFact::Nothing,
        }
    }

    /// How many entries lie between the latest end of a turn and the entry at `index`.
    pub(super) fn distance_from_turn_end(&self, index: usize) -> Option<usize> {
        let mut earlier = self.entries[..index].iter().rev();
        let within = earlier.position(|entry| matches!(entry, Entry::TurnEnded(_)));
        within.or(self.since_turn_end.map(|distance| distance + index))
    }

    /// The time of each entry. A call is stored as it is made, so the entries that lead up to a call
    /// have its time, also in a fork, where they share a commit with what came of the call.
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
