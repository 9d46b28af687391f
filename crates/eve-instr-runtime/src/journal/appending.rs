//! Building an append: its commits, their shared text, a checkpoint and the index update.

use eve_instr_model::{
    Timestamp,
    journal::{self, Entry},
};
use eve_instr_store::{Append, Commit, CommitKey, Revision, SessionKey};

use super::{
    IndexBuilder,
    built_text::{SharedJsonFragments, StaticFlags},
};
use crate::rules::{State, unread};

/// Change this tag whenever the shape or meaning of [`State`] changes. A checkpoint with a different tag is
/// ignored and the journal is folded from its start, so checkpoints never need a migration.
pub(super) const CHECKPOINT_TAG: &[u8] = b"state 7\n";

/// Commits for one session that are to be written together.
pub(crate) struct AppendBuilder {
    append: Append,
    index: IndexBuilder,
    pub(super) known_static: StaticFlags,
    /// Whether the session would open faster from a checkpoint than from its entries.
    pub(crate) needs_checkpoint: bool,
    /// Whether the agent needs every large result in memory, so that shortening one justifies no checkpoint.
    pub(super) keeps_results: bool,
}

impl AppendBuilder {
    pub(crate) fn new(session: &SessionKey, expected: Revision) -> Self {
        let append =
            Append { session: session.clone(), expected, commits: Vec::new(), index: None };
        Self {
            append,
            index: IndexBuilder::default(),
            known_static: StaticFlags::default(),
            needs_checkpoint: false,
            keeps_results: false,
        }
    }

    /// Encodes `entries` as a new commit. `happened` is the time at which they occurred, if known.
    pub(crate) fn encode(
        &mut self,
        entries: &[Entry],
        happened: Option<Timestamp>,
        now: Timestamp,
    ) {
        let key = CommitKey::random();
        let number = self.append.expected.number + self.append.commits.len() as u64 + 1;
        let bytes = journal::encode(entries, happened, Revision { number, key });
        self.add(key, now, bytes, entries);
    }

    /// Adds a commit whose `bytes` hold `entries`.
    pub(crate) fn add(&mut self, key: CommitKey, at: Timestamp, bytes: Vec<u8>, entries: &[Entry]) {
        let mut deliveries = Vec::new();
        for entry in entries {
            self.index.note(entry);
            if let Entry::TurnStarted(start) = entry {
                deliveries.extend(start.delivery.clone());
            }
            self.needs_checkpoint |= shortens(entry, self.keeps_results);
        }
        deliveries.sort();
        deliveries.dedup();
        self.append.commits.push(Commit {
            key,
            at,
            shared_in_entries: SharedJsonFragments::of_entries(entries, self.known_static)
                .ranges_in(&bytes),
            entries: bytes,
            deliveries,
            checkpoint: None,
            shared_in_checkpoint: Vec::new(),
        });
    }

    /// Adds the index update and any checkpoint. `state` is the state after the last commit.
    pub(crate) fn finish(mut self, state: &State) -> Append {
        let revision = self.append.revision();
        if self.needs_checkpoint
            && let Some(last) = self.append.commits.last_mut()
        {
            let mut lean = state.clone();
            lean.leave_out_large_results();
            let json = serde_json::to_vec(&lean).expect("state always serializes");
            let sealed = revision.seal(CHECKPOINT_TAG, &json);
            last.shared_in_checkpoint = SharedJsonFragments::of_state(state).ranges_in(&sealed);
            last.checkpoint = Some(sealed);
        }
        Append { index: Some(self.index.finish(state)), ..self.append }
    }
}

/// Whether the state after `entry` is smaller than the journal before it, and so worth a checkpoint.
pub(super) fn shortens(entry: &Entry, keeps_results: bool) -> bool {
    matches!(entry, Entry::Cleared { .. } | Entry::Compacted { .. })
        || (!keeps_results && unread::hides_much(entry))
}
