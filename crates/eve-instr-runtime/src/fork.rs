//! Copying a session as it stood after some turn.

use eve_instr_model::{SessionId, journal::Entry};
use eve_instr_store::{Revision, StoreError};

use crate::{
    Error, Session,
    journal::{Appending, CommitEnd, Salvage, write},
    rules::{State, folds::TurnEnds},
};

impl Session {
    /// Makes session `new`, of the same tenant, as this one stood after `turn`, counted from 1.
    ///
    /// Without a turn it is the session as it stands, less any open turn, whose tools could
    /// otherwise run once in each. The copy is whole, and owes nothing to the original. Of a
    /// damaged session, any turn up to the last whole one can be copied.
    pub async fn fork(&self, new: SessionId, turn: Option<u64>) -> Result<Session, Error> {
        let Salvage { mut entries, mut commit_ends, damage } =
            Salvage::read(self.store(), &self.key, self.require().await?).await?;
        let ends = TurnEnds::of(&entries);
        if let Some(damage) = damage.filter(|_| turn.is_none_or(|turn| turn > ends.ended())) {
            return Err(damage);
        }
        entries.truncate(ends.entries_through(turn)?);
        let mut state = State::default();
        entries.iter().for_each(|entry| state.apply(entry));
        // A capture that is owed is the original's to make.
        if std::mem::take(&mut state.owes_capture) {
            entries.push(Entry::Captured);
            commit_ends.push(CommitEnd { entries: entries.len(), at: None });
        }

        let (fork, now) = (self.sibling(&new), self.now());
        let (mut appending, mut copied) = (Appending::new(&fork.key, Revision::NONE), 0);
        let takes_many_commits = self.store().catalog().is_some();
        for CommitEnd { entries: end, at } in commit_ends {
            let commit = &entries[copied..end.min(entries.len())];
            // Only a call that was really made ends its commit, which tells a copied one from it.
            let may_end = takes_many_commits && !matches!(commit.last(), Some(Entry::Call { .. }));
            if !commit.is_empty() && (may_end || end >= entries.len()) {
                appending.encode(commit, at, now);
                copied += commit.len();
            }
        }
        appending.needs_checkpoint |= !takes_many_commits;
        match write(self.store(), appending.finish(&state)).await {
            Ok(_) => Ok(fork),
            Err(StoreError::Conflict { .. }) => Err(Error::AlreadyExists(new)),
            Err(error) => Err(error.into()),
        }
    }
}
