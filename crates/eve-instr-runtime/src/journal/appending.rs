//! Putting commits together for the store, with all that it keeps beside them.

use std::sync::Arc;

use eve_instr_model::{
    Timestamp,
    journal::{self, Entry},
};
use eve_instr_store::{
    Append, Commit, CommitKey, HistoryStore, Revision, SessionKey, SharingCommit, StoreError,
};

use super::{
    built_text::{BuiltText, KnownStatic},
    reader::place_of,
    retrying,
};
use crate::{archive::Filer, rules::State};

/// Change this with the shape or meaning of [`State`]. A checkpoint with another tag is passed
/// over and the journal is folded from its start, so checkpoints never need a migration.
pub(super) const CHECKPOINT_TAG: &[u8] = b"state 4\n";

/// Commits for one session that are to be written together.
pub(crate) struct Appending {
    append: Append,
    filer: Filer,
    pub(super) known_static: KnownStatic,
    /// Whether the session would open faster from a checkpoint than from its entries.
    pub(crate) needs_checkpoint: bool,
}

impl Appending {
    pub(crate) fn new(session: &SessionKey, expected: Revision) -> Self {
        let append =
            Append { session: session.clone(), expected, commits: Vec::new(), filing: None };
        Self {
            append,
            filer: Filer::default(),
            known_static: KnownStatic::default(),
            needs_checkpoint: false,
        }
    }

    /// Adds a commit of `entries`, which came about at `happened` if that is known.
    pub(crate) fn encode(
        &mut self,
        entries: &[Entry],
        happened: Option<Timestamp>,
        now: Timestamp,
    ) {
        let key = CommitKey::random();
        let number = self.append.expected.number + self.append.commits.len() as u64 + 1;
        let bytes = journal::encode_timed(entries, happened, place_of(Revision { number, key }));
        self.add(key, now, bytes, entries);
    }

    /// Adds a commit whose `bytes` hold `entries`.
    pub(crate) fn add(&mut self, key: CommitKey, at: Timestamp, bytes: Vec<u8>, entries: &[Entry]) {
        let mut deliveries = Vec::new();
        for entry in entries {
            self.filer.note(entry);
            if let Entry::TurnStarted(start) = entry {
                deliveries.extend(start.delivery.clone());
            }
            self.needs_checkpoint |= shortens(entry);
        }
        deliveries.sort();
        deliveries.dedup();
        let in_entries = BuiltText::of_entries(entries, self.known_static).ranges_in(&bytes);
        let commit = Commit { key, at, entries: bytes, deliveries, checkpoint: None };
        self.append.commits.push(SharingCommit { commit, in_entries, in_checkpoint: Vec::new() });
    }

    /// `state` is what the last commit leads to.
    pub(crate) fn finish(mut self, state: &State) -> Append {
        let place = place_of(self.append.revision());
        if self.needs_checkpoint
            && let Some(last) = self.append.commits.last_mut()
        {
            let json = serde_json::to_vec(state).expect("state always serializes");
            let sealed = place.seal(CHECKPOINT_TAG, &json);
            last.in_checkpoint = BuiltText::of_state(state).ranges_in(&sealed);
            last.commit.checkpoint = Some(sealed);
        }
        Append { filing: Some(self.filer.finish(state)), ..self.append }
    }
}

/// Whether the state after `entry` is smaller than the journal before it, and so worth a checkpoint.
pub(super) fn shortens(entry: &Entry) -> bool {
    matches!(entry, Entry::Cleared { .. } | Entry::Compacted { .. })
}

/// Makes `append` durable. A store with no catalog takes only one commit at a time.
pub(crate) async fn write(
    store: &dyn HistoryStore,
    append: Append,
) -> Result<Revision, StoreError> {
    match (store.catalog(), append.commits.as_slice()) {
        (Some(catalog), _) => {
            let append = Arc::new(append);
            retrying(|| catalog.append_filed(append.clone())).await
        }
        (None, [only]) => {
            retrying(|| store.append(&append.session, append.expected, &only.commit)).await
        }
        (None, _) => Err(StoreError::Unsupported("catalog")),
    }
}
