//! Reading a journal, and checking that it is what was written.

use eve_instr_model::{
    Timestamp,
    journal::{self, DecodeError, Decoded, Entry, Place},
};
use eve_instr_store::{HistoryStore, Record, Revision, SessionKey, StoreError};

use super::retrying;
use crate::{
    Error,
    rules::{State, folds::TurnEnds},
};

const FIRST_PAGE: u64 = 8;
const LARGEST_PAGE: u64 = 2048;

pub(crate) fn place_of(revision: Revision) -> Place {
    Place { number: revision.number, key: revision.key.0 }
}

/// The entries of one commit.
pub(crate) struct StoredCommit {
    pub(crate) revision: Revision,
    pub(crate) entries: Vec<Entry>,
    /// Whether a checksum vouches for them. Format 1 has none.
    pub(crate) is_checked: bool,
    /// When they came about. Format 1 does not say.
    pub(crate) at: Option<Timestamp>,
    /// The commit as it is stored.
    pub(crate) bytes: Vec<u8>,
}

impl StoredCommit {
    /// Applies one of the entries, unless it shows that the state is damaged. With no checksum, the
    /// digest in a call's record still vouches for all that the call was given.
    pub(crate) fn applies(&self, entry: &Entry, state: &mut State) -> bool {
        if let (false, Entry::Call { prompt, summary: None, .. }) = (self.is_checked, entry)
            && *prompt != state.prompt.digest()
        {
            return false;
        }
        state.apply(entry);
        true
    }
}

/// Reads commits in order, a page at a time, through a revision that the session is known to have had.
pub(crate) struct Reader<'a> {
    store: &'a dyn HistoryStore,
    key: &'a SessionKey,
    next: u64,
    head: Revision,
    page_size: u64,
    page: std::vec::IntoIter<Record>,
}

enum Read {
    Commit(StoredCommit),
    End,
    Damage,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(
        store: &'a dyn HistoryStore,
        key: &'a SessionKey,
        first: u64,
        head: Revision,
    ) -> Self {
        Self { store, key, next: first, head, page_size: FIRST_PAGE, page: Vec::new().into_iter() }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<StoredCommit>, Error> {
        match self.read().await? {
            Read::Commit(commit) => Ok(Some(commit)),
            Read::End => Ok(None),
            Read::Damage => Err(self.damage().await),
        }
    }

    /// The error for a journal that was found damaged. It reads from the start, to say what is whole.
    pub(crate) async fn damage(&self) -> Error {
        match Salvage::read(self.store, self.key, self.head).await {
            Ok(Salvage { damage: Some(damage), .. }) | Err(damage) => damage,
            Ok(_) => self.changed_meanwhile(),
        }
    }

    async fn read(&mut self) -> Result<Read, Error> {
        if self.next > self.head.number {
            return Ok(Read::End);
        }
        if self.page.len() == 0 {
            let numbers =
                self.next..(self.next + self.page_size).min(self.head.number.saturating_add(1));
            self.page = retrying(|| self.store.read(self.key, numbers.clone())).await?.into_iter();
            // Pages grow: a look at one turn reads little, and a whole replay makes few trips.
            self.page_size = (self.page_size * 4).min(LARGEST_PAGE);
        }
        let is_expected = |Record { revision, .. }: &Record| {
            revision.number == self.next && (self.next < self.head.number || *revision == self.head)
        };
        let Some(Record { revision, entries: bytes }) = self.page.next().filter(is_expected) else {
            return Ok(Read::Damage);
        };
        match journal::decode(&bytes, place_of(revision)) {
            Ok(Decoded { entries, is_checked, at }) => {
                self.next += 1;
                Ok(Read::Commit(StoredCommit { revision, entries, is_checked, at, bytes }))
            }
            Err(DecodeError::Damaged) => Ok(Read::Damage),
            Err(source) => Err(Error::Unreadable {
                session: self.key.session.clone(),
                commit: revision.number,
                source,
            }),
        }
    }

    fn changed_meanwhile(&self) -> Error {
        StoreError::Conflict { session: self.key.session.clone() }.into()
    }
}

/// A journal's entries, up to any damage.
pub(crate) struct Salvage {
    pub(crate) entries: Vec<Entry>,
    /// One for each commit that was read, of which the last may reach past the entries.
    pub(crate) commit_ends: Vec<CommitEnd>,
    pub(crate) damage: Option<Error>,
}

pub(crate) struct CommitEnd {
    /// How many entries there are through the commit's last.
    pub(crate) entries: usize,
    pub(crate) at: Option<Timestamp>,
}

impl Salvage {
    pub(crate) async fn read(
        store: &dyn HistoryStore,
        key: &SessionKey,
        head: Revision,
    ) -> Result<Self, Error> {
        let mut reader = Reader::new(store, key, 1, head);
        let (mut state, mut entries, mut commit_ends) = (State::default(), Vec::new(), Vec::new());
        // How many of the entries a digest or a checksum has vouched for.
        let mut vouched = 0;
        let commit = 'reading: loop {
            let commit = match reader.read().await? {
                Read::Commit(commit) => commit,
                Read::End => return Ok(Self { entries, commit_ends, damage: None }),
                Read::Damage => break reader.next,
            };
            commit_ends
                .push(CommitEnd { entries: entries.len() + commit.entries.len(), at: commit.at });
            for entry in &commit.entries {
                if !commit.applies(entry, &mut state) {
                    entries.truncate(vouched);
                    break 'reading commit.revision.number;
                }
                entries.push(entry.clone());
                if commit.is_checked || matches!(entry, Entry::Call { summary: None, .. }) {
                    vouched = entries.len();
                }
            }
        };
        // Commits also vanish when their session is deleted, which does not wait for readers.
        if retrying(|| store.revision(key)).await?.number < head.number {
            return Err(reader.changed_meanwhile());
        }
        let last_whole_turn = Some(TurnEnds::of(&entries).ended()).filter(|turn| *turn > 0);
        let damage = Error::Damaged { session: key.session.clone(), commit, last_whole_turn };
        Ok(Self { entries, commit_ends, damage: Some(damage) })
    }
}
