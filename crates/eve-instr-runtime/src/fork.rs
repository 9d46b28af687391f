//! Copying a session as it stood after some turn.

use eve_instr_model::{SessionId, journal::Entry};
use eve_instr_store::{Revision, StoreError};

use crate::{
    Error, Session,
    journal::{AppendBuilder, SalvagedCommits},
    rules::State,
};

impl Session {
    /// Copies this session, as it was after `turn` (counted from 1), to session `new` of the same tenant.
    ///
    /// Turn 0 is before the first turn, so that the first message can be edited. With no `turn`, the fork is
    /// the current session without any open turn, whose tools could otherwise run in both sessions. The copy
    /// is complete and independent of the original. A damaged session can be forked at any turn up to its
    /// last undamaged turn.
    pub async fn fork(&self, new: SessionId, turn: Option<u64>) -> Result<Session, Error> {
        let SalvagedCommits { commits, turn_ends, damage } =
            self.journal().read_from(&self.key, 1).await?.salvage().await?;
        if let Some(damage) = damage.filter(|_| turn.is_none_or(|turn| turn > turn_ends.ended())) {
            return Err(damage);
        }
        let (fork, now) = (self.sibling(&new), self.now());
        let (mut appending, mut state) =
            (AppendBuilder::new(&fork.key, Revision::NONE), State::default());
        let (mut wanted, mut entries) = (0, Vec::new());
        if turn == Some(0) {
            let inherited = before_first_turn(commits.iter().flat_map(|commit| &commit.entries));
            state.apply(&inherited);
            appending.encode(&[inherited], None, now);
        } else {
            wanted = turn_ends.entries_through(turn)?;
        }
        for commit in commits {
            for entry in commit.entries.into_iter().take(wanted) {
                state.apply(&entry);
                entries.push(entry);
                wanted -= 1;
            }
            // A copied call must not end its commit, or it would be read as a call of the fork.
            if entries.last().is_some_and(|last| wanted == 0 || !matches!(last, Entry::Call { .. }))
            {
                appending.encode(&std::mem::take(&mut entries), commit.at, now);
            }
        }
        // The original session runs any pending memory capture, so mark it as done in the fork.
        if state.owes_capture {
            state.apply(&Entry::Captured);
            appending.encode(&[Entry::Captured], None, now);
        }
        match self.journal().append(appending.finish(&state)).await {
            Ok(_) => Ok(fork),
            Err(StoreError::Conflict { .. }) => Err(Error::AlreadyExists(new)),
            Err(error) => Err(error.into()),
        }
    }
}

/// The entry for a fork at turn 0: only the predecessor and imported history, which predate the first input.
fn before_first_turn<'a>(entries: impl Iterator<Item = &'a Entry>) -> Entry {
    let (mut predecessor, mut history, mut importer) = (None, Vec::new(), None);
    for entry in entries {
        match entry.clone() {
            Entry::Inherited { predecessor: bound, imported, importer: caller } => {
                (predecessor, history, importer) = (bound, imported, caller);
            }
            Entry::SessionStarted { initiator, predecessor: id, predecessor_mark, imported } => {
                // History that the session inherited stays that of the caller who first imported it.
                if imported != history {
                    (history, importer) = (imported, initiator.map(|it| it.principal_id.clone()));
                }
                predecessor = id.map(|id| (id, predecessor_mark));
                break;
            }
            Entry::Cleared { .. } => (history, importer) = Default::default(),
            _ => {}
        }
    }
    Entry::Inherited { predecessor, imported: history, importer }
}
