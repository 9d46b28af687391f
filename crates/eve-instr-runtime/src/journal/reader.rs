//! Reading a session's commits, and checking that they are what was written.

use std::{ops::ControlFlow, sync::Arc};

use eve_instr_model::journal::{DecodeError, Entry, ToolProgress};
use eve_instr_store::{ListedSession, Record, Revision, SessionKey, StoreError};

use super::{Journal, StoredCommit};
use crate::{
    Error,
    rules::{
        State,
        folds::TurnEnds,
        unread::{self, FoundResults, WantedResults},
    },
};

const FIRST_PAGE: u64 = 8;
const LARGEST_PAGE: u64 = 2048;
const SCAN_PAGE: u64 = 512;
const LARGEST_BACKWARD_PAGE: u64 = 64;

impl Journal {
    /// Reads the commits from number `first` through `head`, a revision that the session has had.
    pub(crate) fn read<'a>(
        &'a self,
        key: &'a SessionKey,
        first: u64,
        head: Revision,
    ) -> CommitReader<'a> {
        let (page_size, page) = (FIRST_PAGE, Vec::new().into_iter());
        CommitReader {
            journal: self,
            key,
            next: first,
            head,
            page_size,
            page,
            is_after_turn_end: false,
        }
    }

    /// Reads the commits of a session that must exist, from number `first` to the latest.
    pub(crate) async fn read_from<'a>(
        &'a self,
        key: &'a SessionKey,
        first: u64,
    ) -> Result<CommitReader<'a>, Error> {
        Ok(self.read(key, first, self.require(key).await?))
    }

    /// Reads the commits that follow `known`, through `head`. Returns `None` if the session that had
    /// the commit `known` was deleted, whichever session has its id now.
    pub(crate) async fn read_after<'a>(
        &'a self,
        key: &'a SessionKey,
        known: Revision,
        head: Revision,
    ) -> Result<Option<CommitReader<'a>>, Error> {
        let mut reader = self.read(key, known.number, head);
        let is_same_session = reader.next().await?.is_some_and(|commit| commit.revision == known);
        Ok(is_same_session.then_some(reader))
    }

    /// Calls `visitor` on each entry from `head` backwards, until it returns `Break` with a value.
    pub(crate) async fn look_back<T>(
        &self,
        key: &SessionKey,
        head: Revision,
        mut visitor: impl FnMut(&Entry) -> ControlFlow<T>,
    ) -> Result<Option<T>, Error> {
        let (mut end, mut page_size) = (head.number.saturating_add(1), FIRST_PAGE);
        while end > 1 {
            let first = end.saturating_sub(page_size).max(1);
            let mut page = self.records(key, first..end).await?;
            for number in (first..end).rev() {
                let record = page.pop().filter(|record| is_commit(record, number, head));
                let Some(Ok(commit)) = record.map(StoredCommit::decode) else {
                    return Err(self.read(key, 1, head).damage().await);
                };
                if let ControlFlow::Break(value) =
                    commit.entries.iter().rev().try_for_each(&mut visitor)
                {
                    return Ok(Some(value));
                }
            }
            (end, page_size) = (first, (page_size * 2).min(LARGEST_BACKWARD_PAGE));
        }
        Ok(None)
    }

    /// Finds the `wanted` results, and reads no further back than the oldest of them.
    pub(crate) async fn results(
        &self,
        key: &SessionKey,
        head: Revision,
        mut wanted: WantedResults,
    ) -> Result<FoundResults, Error> {
        let mut found = FoundResults::new();
        if wanted.is_empty() {
            return Ok(found);
        }
        let visitor = |entry: &Entry| {
            if let Entry::Tool { progress: ToolProgress::Finished(stored), .. } = entry {
                unread::take_if_wanted(stored, &mut wanted, &mut found);
            }
            if wanted.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        match self.look_back(key, head, visitor).await? {
            Some(()) => Ok(found),
            None => Err(self.read(key, 1, head).damage().await),
        }
    }

    /// The text of the latest result of call `id`. The search stops at a clear, but not at a compaction.
    pub(crate) async fn latest_result(
        &self,
        key: &SessionKey,
        head: Revision,
        id: &str,
    ) -> Result<Option<Arc<str>>, Error> {
        let visitor = |entry: &Entry| match entry {
            Entry::Tool { call, progress: ToolProgress::Finished(output) } if call == id => {
                ControlFlow::Break(Some(output.text.clone()))
            }
            Entry::Cleared { .. } => ControlFlow::Break(None),
            _ => ControlFlow::Continue(()),
        };
        Ok(self.look_back(key, head, visitor).await?.flatten())
    }

    /// Returns `Break` at the first entry that `is_wanted`, or else the number of readable commits.
    /// Unreadable commits are skipped, since a damaged session must still be found, above all to be erased.
    pub(crate) async fn scan(
        &self,
        listed: &ListedSession,
        mut is_wanted: impl FnMut(&Entry) -> bool,
    ) -> Result<ControlFlow<(), u64>, StoreError> {
        let (end, mut commits) = (listed.revision.number.saturating_add(1), 0);
        for first in (1..end).step_by(SCAN_PAGE as usize) {
            let records = self.listed_records(listed, first..end.min(first + SCAN_PAGE)).await?;
            if records.is_empty() {
                break;
            }
            for commit in records.into_iter().flat_map(StoredCommit::decode) {
                if commit.entries.iter().any(&mut is_wanted) {
                    return Ok(ControlFlow::Break(()));
                }
                commits += 1;
            }
        }
        Ok(ControlFlow::Continue(commits))
    }
}

/// Reads a session's commits in order, a page at a time.
pub(crate) struct CommitReader<'a> {
    pub(super) journal: &'a Journal,
    pub(super) key: &'a SessionKey,
    next: u64,
    pub(crate) head: Revision,
    page_size: u64,
    page: std::vec::IntoIter<Record>,
    /// Whether only changes of state have been read since the end of a turn.
    is_after_turn_end: bool,
}

enum CommitRead {
    Commit(StoredCommit),
    End,
    Damage,
}

/// The commits that precede any damage in a session, and the error that describes the damage.
pub(crate) struct SalvagedCommits {
    pub(crate) commits: Vec<StoredCommit>,
    pub(crate) turn_ends: TurnEnds,
    pub(crate) damage: Option<Error>,
}

impl CommitReader<'_> {
    pub(crate) async fn next(&mut self) -> Result<Option<StoredCommit>, Error> {
        match self.read().await? {
            CommitRead::Commit(commit) => Ok(Some(commit)),
            CommitRead::End => Ok(None),
            CommitRead::Damage => Err(self.damage().await),
        }
    }

    /// Builds the error for a damaged session. Rereads from the start to find the last undamaged turn.
    pub(crate) async fn damage(&self) -> Error {
        match self.salvage().await {
            Ok(SalvagedCommits { damage: Some(damage), .. }) | Err(damage) => damage,
            Ok(_) => self.changed_meanwhile(),
        }
    }

    /// Reads the session from its start, up to any damage.
    pub(crate) async fn salvage(&self) -> Result<SalvagedCommits, Error> {
        let mut reader = self.journal.read(self.key, 1, self.head);
        let (mut state, mut commits) = (State::default(), Vec::new());
        // How many entries have been read, and how many of them a digest or a checksum has verified.
        let (mut whole, mut vouched) = (0, 0);
        let damaged = loop {
            let commit = match reader.read().await? {
                CommitRead::Commit(commit) => StoredCommit { bytes: Vec::new(), ..commit },
                CommitRead::End => break None,
                CommitRead::Damage => break Some(reader.next),
            };
            let is_whole = commit.entries.iter().all(|entry| {
                let applies = commit.try_apply(entry, &mut state);
                whole += 1;
                if applies
                    && (commit.is_checked || matches!(entry, Entry::Call { summary: None, .. }))
                {
                    vouched = whole;
                }
                applies
            });
            let number = commit.revision.number;
            commits.push(commit);
            if !is_whole {
                whole = vouched;
                break Some(number);
            }
        };
        // Missing commits may instead mean a concurrent deletion, which does not wait for readers.
        if damaged.is_some() && self.was_deleted().await? {
            return Err(self.changed_meanwhile());
        }
        let turn_ends = TurnEnds::of(commits.iter().flat_map(StoredCommit::annotated).take(whole));
        let (session, last_whole_turn) =
            (self.key.session.clone(), Some(turn_ends.ended()).filter(|turn| *turn > 0));
        let damage = damaged.map(|commit| Error::Damaged { session, commit, last_whole_turn });
        Ok(SalvagedCommits { commits, turn_ends, damage })
    }

    async fn read(&mut self) -> Result<CommitRead, Error> {
        if self.next > self.head.number {
            return Ok(CommitRead::End);
        }
        if self.page.len() == 0 {
            let end = (self.next + self.page_size).min(self.head.number.saturating_add(1));
            self.page = self.journal.records(self.key, self.next..end).await?.into_iter();
            // Grow the page size, so that short reads fetch little and a full replay needs few round trips.
            self.page_size = (self.page_size * 4).min(LARGEST_PAGE);
        }
        let record = self.page.next().filter(|record| is_commit(record, self.next, self.head));
        let Some(record) = record else { return Ok(CommitRead::Damage) };
        match StoredCommit::decode(record) {
            Ok(mut commit) => {
                commit.is_after_turn_end = self.is_after_turn_end;
                self.is_after_turn_end = commit.follows_turn_end(commit.entries.len());
                self.next += 1;
                Ok(CommitRead::Commit(commit))
            }
            Err(DecodeError::Damaged) => Ok(CommitRead::Damage),
            Err(source) => Err(Error::Unreadable {
                session: self.key.session.clone(),
                commit: self.next,
                source,
            }),
        }
    }

    /// Whether the session has been deleted since it was at `head`, even if its id has been reused.
    async fn was_deleted(&self) -> Result<bool, StoreError> {
        let Revision { number, .. } = self.head;
        let at_head = self.journal.records(self.key, number..number.saturating_add(1)).await?.pop();
        Ok(match at_head {
            Some(record) if record.revision == self.head => false,
            _ => self.journal.revision(self.key).await? != self.head,
        })
    }

    fn changed_meanwhile(&self) -> Error {
        StoreError::Conflict { session: self.key.session.clone() }.into()
    }
}

/// Whether `record` can be commit `number` of a session whose latest commit is `head`.
fn is_commit(Record { revision, .. }: &Record, number: u64, head: Revision) -> bool {
    revision.number == number && (number < head.number || *revision == head)
}
