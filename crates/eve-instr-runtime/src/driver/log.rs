//! A session's journal in its store: reading it, catching up with it, and committing to it.

use std::{
    num::NonZeroUsize,
    sync::{Arc, Weak},
};

use eve_instr_model::{
    Timestamp,
    host::SessionSlot,
    journal::{self, Entry},
};
use eve_instr_store::{Commit, CommitKey, HistoryStore, Revision, SessionKey};
use lru::LruCache;
use parking_lot::Mutex;
use tracing::Instrument;

use super::retrying;
use crate::{
    Error, Session,
    rules::{Deployment, Draft, State},
};

/// Change this with the shape or meaning of [`State`]. A checkpoint with another tag is passed
/// over and the journal is folded from its start, so checkpoints never need a migration.
const CHECKPOINT_TAG: &[u8] = b"state 1\n";

/// Reads commits in order, a page at a time.
pub(crate) struct Reader<'a> {
    store: &'a dyn HistoryStore,
    key: &'a SessionKey,
    next: u64,
    page_size: u64,
    at_end: bool,
    page: std::vec::IntoIter<eve_instr_store::Record>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(store: &'a dyn HistoryStore, key: &'a SessionKey, first: u64) -> Self {
        Self { store, key, next: first, page_size: 8, at_end: false, page: Vec::new().into_iter() }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<(Revision, Vec<Entry>)>, Error> {
        if self.page.len() == 0 && !self.at_end {
            let numbers = self.next..self.next + self.page_size;
            self.page = retrying(|| self.store.read(self.key, numbers.clone())).await?.into_iter();
            self.at_end = (self.page.len() as u64) < self.page_size;
            // Pages grow: a look at one turn reads little, and a whole replay makes few trips.
            (self.next, self.page_size) = (numbers.end, (self.page_size * 4).min(2048));
        }
        let Some(record) = self.page.next() else { return Ok(None) };
        let entries = journal::decode(&record.entries).map_err(|source| Error::Unreadable {
            session: self.key.session.clone(),
            commit: record.revision.number,
            source,
        })?;
        Ok(Some((record.revision, entries)))
    }
}

/// The sessions that this process wrote to most recently. It is only a cache: each use is checked
/// against the store's revision.
pub(crate) struct LiveSessions(Mutex<LruCache<SessionKey, Live>>);

#[derive(Clone)]
struct Live {
    revision: Revision,
    state: State,
    slot: Option<(Weak<Deployment>, Arc<SessionSlot>)>,
}

impl LiveSessions {
    pub(crate) fn new(capacity: NonZeroUsize) -> Self {
        // Resizing, unlike `new`, reserves no memory for sessions that may never come.
        let mut sessions = LruCache::unbounded();
        sessions.resize(capacity);
        Self(Mutex::new(sessions))
    }

    pub(crate) fn forget(&self, key: &SessionKey) {
        let _dropped_outside_the_lock = self.0.lock().pop(key);
    }
}

/// An open session: what is committed, and the draft of its next commit.
pub(crate) struct Log {
    pub(crate) session: Session,
    pub(crate) draft: Draft,
    revision: Revision,
    slot: Option<(Weak<Deployment>, Arc<SessionSlot>)>,
}

impl Log {
    /// Opens the session, which need not exist.
    pub(crate) async fn open(session: &Session) -> Result<Self, Error> {
        let (store, key) = (session.store(), &session.key);
        let cached = session.shared.live.0.lock().get(key).cloned();
        let mut live = None;
        if let Some(cached) = cached {
            let is_current = retrying(|| store.revision(key)).await? == cached.revision;
            live = if is_current { Some(cached) } else { catch_up(session, cached).await? };
        }
        if live.is_none()
            && let Some(checkpoint) = retrying(|| store.checkpoint(key)).await?
            && let Some(json) = checkpoint.state.strip_prefix(CHECKPOINT_TAG)
            && let Ok(state) = serde_json::from_slice(json)
        {
            live = catch_up(session, Live { revision: checkpoint.revision, state, slot: None })
                .await?;
        }
        let Live { revision, state, slot } = match live {
            Some(live) => live,
            None => {
                let empty = Live { revision: Revision::NONE, state: State::default(), slot: None };
                fold(Reader::new(store, key, 1), empty).await?
            }
        };
        Ok(Self { session: session.clone(), draft: Draft::new(state), revision, slot })
    }

    /// Opens a session that must exist.
    pub(crate) async fn open_existing(session: &Session) -> Result<Self, Error> {
        let log = Self::open(session).await?;
        if log.exists() { Ok(log) } else { Err(Error::NotFound(session.id().clone())) }
    }

    pub(crate) fn exists(&self) -> bool {
        self.revision != Revision::NONE
    }

    /// The state, staged entries included.
    pub(crate) fn state(&self) -> &State {
        self.draft.state()
    }

    /// The session's slot on `deployment`. Another deployment never gets the same one.
    pub(crate) fn slot(&mut self, deployment: &Arc<Deployment>) -> Arc<SessionSlot> {
        let owner = Arc::downgrade(deployment);
        self.slot.take_if(|(earlier, _)| !earlier.ptr_eq(&owner));
        self.slot.get_or_insert_with(|| (owner, Arc::default())).1.clone()
    }

    /// Makes the staged entries durable. After an error the log must not be used again.
    pub(crate) async fn commit(&mut self) -> Result<(), Error> {
        let entries = self.draft.take();
        if entries.is_empty() {
            return Ok(());
        }
        let commit = self.encode(&entries, self.session.now());
        let (store, key) = (self.session.store(), &self.session.key);
        let span = tracing::debug_span!("commit", entries = entries.len());
        let append = retrying(|| store.append(key, self.revision, &commit));
        self.revision = append.instrument(span).await?;

        let live =
            Live { revision: self.revision, state: self.state().clone(), slot: self.slot.clone() };
        let _dropped_outside_the_lock = self.session.shared.live.0.lock().push(key.clone(), live);
        Ok(())
    }

    fn encode(&self, entries: &[Entry], at: Timestamp) -> Commit {
        let deliveries = entries.iter().filter_map(|entry| match entry {
            Entry::TurnStarted(start) => start.delivery.clone(),
            _ => None,
        });
        let mut deliveries: Vec<_> = deliveries.collect();
        deliveries.sort();
        deliveries.dedup();
        let shortens = |entry| matches!(entry, &Entry::Cleared { .. } | &Entry::Compacted { .. });
        let checkpoint = entries.iter().any(shortens).then(|| {
            let mut bytes = CHECKPOINT_TAG.to_vec();
            serde_json::to_writer(&mut bytes, self.state()).expect("state always serializes");
            bytes
        });
        let entries = journal::encode(entries);
        Commit { key: CommitKey::random(), at, entries, deliveries, checkpoint }
    }
}

/// Applies the commits after `live`, or returns `None` if the session it describes was deleted.
async fn catch_up(session: &Session, live: Live) -> Result<Option<Live>, Error> {
    let mut reader = Reader::new(session.store(), &session.key, live.revision.number);
    match reader.next().await? {
        Some((revision, _)) if revision == live.revision => fold(reader, live).await.map(Some),
        _ => Ok(None),
    }
}

async fn fold(mut reader: Reader<'_>, mut live: Live) -> Result<Live, Error> {
    while let Some((revision, entries)) = reader.next().await? {
        entries.iter().for_each(|entry| live.state.apply(entry));
        live.revision = revision;
    }
    Ok(live)
}
