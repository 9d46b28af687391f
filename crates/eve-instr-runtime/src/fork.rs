//! Copying a session as it stood after some turn.

use eve_instr_model::{SessionId, journal::Entry};
use eve_instr_store::StoreError;

use crate::{
    Error, Session,
    driver::{Log, Reader},
};

impl Session {
    /// Makes session `new`, of the same tenant, as this one stood after `turn`, counted from 1.
    ///
    /// Without a turn it is the session as it stands, less any open turn, whose tools could
    /// otherwise run once in each. The copy is whole, and owes nothing to the original.
    pub async fn fork(&self, new: SessionId, turn: Option<u64>) -> Result<Session, Error> {
        self.require().await?;
        let mut entries = Vec::new();
        let mut reader = Reader::new(self.store(), &self.key, 1);
        while let Some((_, commit)) = reader.next().await? {
            entries.extend(commit);
        }
        entries.truncate(entries_through(&entries, turn)?);

        let fork = self.sibling(&new);
        let mut log = Log::open(&fork).await?;
        if log.exists() {
            return Err(Error::AlreadyExists(new));
        }
        entries.into_iter().for_each(|entry| log.draft.stage(entry));
        match log.commit().await {
            Err(Error::Store(StoreError::Conflict { .. })) => Err(Error::AlreadyExists(new)),
            committed => committed.map(|()| fork),
        }
    }
}

fn entries_through(entries: &[Entry], turn: Option<u64>) -> Result<usize, Error> {
    let mut ends = Vec::new();
    let mut latest_open_since = None;
    for (index, entry) in entries.iter().enumerate() {
        match entry {
            Entry::SessionStarted { .. } | Entry::TurnStarted(_) => {
                latest_open_since.get_or_insert(index);
            }
            Entry::TurnReopened => {
                latest_open_since = ends.pop();
            }
            Entry::TurnEnded(_) => {
                ends.push(index + 1);
                latest_open_since = None;
            }
            _ => {}
        }
    }
    let ended = ends.len() as u64;
    match (turn, latest_open_since) {
        (None, None) => Ok(entries.len()),
        // Cutting here, and not at the end of the turn before, keeps a clear that came between.
        (None, Some(index)) if ended > 0 => Ok(index),
        (turn, _) => {
            let turn = turn.unwrap_or(1);
            let end = turn.checked_sub(1).and_then(|index| ends.get(usize::try_from(index).ok()?));
            end.copied().ok_or(Error::NoSuchTurn { turn, ended })
        }
    }
}
