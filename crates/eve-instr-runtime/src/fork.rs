//! Copying a session as it stood after some turn.

use eve_instr_model::SessionId;
use eve_instr_store::StoreError;

use crate::{
    Error, Session,
    driver::{Log, Salvage},
    rules::folds::TurnEnds,
};

impl Session {
    /// Makes session `new`, of the same tenant, as this one stood after `turn`, counted from 1.
    ///
    /// Without a turn it is the session as it stands, less any open turn, whose tools could
    /// otherwise run once in each. The copy is whole, and owes nothing to the original. Of a
    /// damaged session, any turn up to the last whole one can be copied.
    pub async fn fork(&self, new: SessionId, turn: Option<u64>) -> Result<Session, Error> {
        let Salvage { mut entries, damage } =
            Salvage::read(self.store(), &self.key, self.require().await?).await?;
        let ends = TurnEnds::of(&entries);
        if let Some(damage) = damage.filter(|_| turn.is_none_or(|turn| turn > ends.ended())) {
            return Err(damage);
        }
        entries.truncate(ends.entries_through(turn)?);

        let fork = self.sibling(&new);
        let mut log = Log::open(&fork).await?;
        if log.exists() {
            return Err(Error::AlreadyExists(new));
        }
        for entry in entries {
            log.draft.stage(entry);
        }
        match log.commit().await {
            Err(Error::Store(StoreError::Conflict { .. })) => Err(Error::AlreadyExists(new)),
            committed => committed.map(|()| fork),
        }
    }
}
