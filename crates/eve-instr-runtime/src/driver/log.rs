//! A session's journal in its store: catching up with it, and committing to it.

use std::{
    num::NonZeroUsize,
    sync::{Arc, Weak},
};

use eve_instr_model::{
    Timestamp,
    host::SessionSlot,
    journal::{self, Entry},
};
use eve_instr_store::{Checkpoint, Commit, CommitKey, Revision, SessionKey};
use lru::LruCache;
use parking_lot::Mutex;
use tracing::Instrument;

use super::{Reader, reader::place_of, retrying};
use crate::{
    Error, Session,
    rules::{Deployment, Draft, State},
};

/// Change this with the shape or meaning of [`State`]. A checkpoint with another tag is passed
/// over and the journal is folded from its start, so checkpoints never need a migration.
const CHECKPOINT_TAG: &[u8] = b"state 2\n";

/// The sessions that this process wrote to most recently. It is only a cache: each use is checked
/// against the store's revision.
pub(crate) struct LiveSessions(Mutex<LruCache<SessionKey, Live>>);

#[derive(Clone)]
struct Live {
    revision: Revision,
    state: State,
    slot: Option<(Weak<Deployment>, Arc<SessionSlot>)>,
}

impl Live {
    /// `None` if the checkpoint is damaged, or another release's.
    fn from_checkpoint(Checkpoint { revision, state }: &Checkpoint) -> Option<Self> {
        let state =
            serde_json::from_slice(place_of(*revision).unseal(CHECKPOINT_TAG, state)?).ok()?;
        Some(Self { revision: *revision, state, slot: None })
    }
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
    pub(super) revision: Revision,
    slot: Option<(Weak<Deployment>, Arc<SessionSlot>)>,
    /// Whether the stored checkpoint was of no use, so that the next commit should replace it.
    needs_checkpoint: bool,
}

impl Log {
    /// Opens the session, which need not exist.
    pub(crate) async fn open(session: &Session) -> Result<Self, Error> {
        let (store, key) = (session.store(), &session.key);
        let head = retrying(|| store.revision(key)).await?;
        let cached = session.shared.live.0.lock().get(key).cloned();
        let mut live = match cached {
            Some(cached) => catch_up(session, cached, head).await?,
            None => None,
        };
        let mut needs_checkpoint = false;
        if live.is_none()
            && head != Revision::NONE
            && let Some(checkpoint) = retrying(|| store.checkpoint(key)).await?
        {
            match Live::from_checkpoint(&checkpoint) {
                Some(earlier) => live = catch_up(session, earlier, head).await?,
                None => needs_checkpoint = true,
            }
        }
        let Live { revision, state, slot } = match live {
            Some(live) => live,
            None => {
                let empty = Live { revision: Revision::NONE, state: State::default(), slot: None };
                fold(Reader::new(store, key, 1, head), empty).await?
            }
        };
        Ok(Self {
            session: session.clone(),
            draft: Draft::new(state),
            revision,
            slot,
            needs_checkpoint,
        })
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
        self.needs_checkpoint = false;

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
        let key = CommitKey::random();
        let place = place_of(Revision { number: self.revision.number + 1, key });
        let shortens = |entry| matches!(entry, &Entry::Cleared { .. } | &Entry::Compacted { .. });
        let checkpoint = (self.needs_checkpoint || entries.iter().any(shortens)).then(|| {
            let state = serde_json::to_vec(self.state()).expect("state always serializes");
            place.seal(CHECKPOINT_TAG, &state)
        });
        Commit { key, at, entries: journal::encode(entries, place), deliveries, checkpoint }
    }
}

/// Applies the commits after `live`, or returns `None` if the session it describes was deleted.
async fn catch_up(session: &Session, live: Live, head: Revision) -> Result<Option<Live>, Error> {
    if live.revision == head {
        return Ok(Some(live));
    }
    let mut reader = Reader::new(session.store(), &session.key, live.revision.number, head);
    match reader.next().await? {
        Some(commit) if commit.revision == live.revision => fold(reader, live).await.map(Some),
        _ => Ok(None),
    }
}

async fn fold(mut reader: Reader<'_>, mut live: Live) -> Result<Live, Error> {
    while let Some(commit) = reader.next().await? {
        if !commit.entries.iter().all(|entry| commit.applies(entry, &mut live.state)) {
            return Err(reader.damage().await);
        }
        live.revision = commit.revision;
    }
    Ok(live)
}
