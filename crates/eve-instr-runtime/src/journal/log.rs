//! Opening a session's journal, and committing to it.

use std::{
    convert::Infallible,
    future::pending,
    pin::pin,
    sync::{Arc, Weak},
};

use eve_instr_model::{CancellationToken, host::SessionSlot, journal::Entry};
use eve_instr_store::{Checkpoint, Revision, SessionKey, StoreError};
use futures_util::future::{Either, select};
use lru::LruCache;
use parking_lot::Mutex;
use tracing::Instrument;

use super::{
    AppendBuilder, SessionWatch,
    appending::{CHECKPOINT_TAG, shortens},
    reader::CommitReader,
};
use crate::{
    Error, Session,
    model::ModelSource,
    rules::{Deployment, Draft, State, unread::WantedResults},
};

/// The sessions that this process wrote to most recently. Each use of this cache is checked against
/// the store's revision.
pub(super) type LiveSessionCache = Mutex<LruCache<SessionKey, LiveSession>>;

/// A session's state as of a revision.
#[derive(Clone)]
pub(super) struct LiveSession {
    revision: Revision,
    state: State,
    local: UnstoredState,
}

/// Per-session state that lives only in this process, and is not in the journal.
#[derive(Clone, Default)]
struct UnstoredState {
    slot: Option<(Weak<Deployment>, Arc<SessionSlot>)>,
    /// Whether the state may omit large tool results, which must then be read from the journal.
    may_lack_results: bool,
}

impl LiveSession {
    /// Decodes a checkpoint. Returns `None` if it is damaged or has a different `CHECKPOINT_TAG`.
    fn from_checkpoint(Checkpoint { revision, state }: &Checkpoint) -> Option<Self> {
        let state = serde_json::from_slice(revision.unseal(CHECKPOINT_TAG, state)?).ok()?;
        let local = UnstoredState { slot: None, may_lack_results: true };
        Some(Self { revision: *revision, state, local })
    }
}

/// An open session: what is committed, and the draft of its next commit.
pub(crate) struct SessionLog {
    pub(crate) session: Session,
    pub(crate) draft: Draft,
    pub(crate) revision: Revision,
    local: UnstoredState,
    /// Whether the checkpoint was missing or unusable, so the next commit should include a new one.
    needs_checkpoint: bool,
}

impl SessionLog {
    /// Opens the session, which need not exist.
    pub(crate) async fn open(session: &Session) -> Result<Self, Error> {
        let (journal, key) = (session.journal(), &session.key);
        let head = journal.revision(key).await?;
        let cached = journal.live.lock().get(key).cloned();
        let mut live = match cached {
            Some(cached) => catch_up(session, cached, head).await?,
            None => None,
        };
        let mut needs_checkpoint = false;
        if live.is_none()
            && head != Revision::NONE
            && let Some(checkpoint) = journal.checkpoint(key).await?
        {
            match LiveSession::from_checkpoint(&checkpoint) {
                // The checkpoint's own commit is not read, since in a fork it can hold a whole session.
                Some(earlier) if earlier.revision.number < head.number => {
                    let later = journal.read(key, earlier.revision.number + 1, head);
                    live = Some(fold(later, earlier).await?.0);
                }
                Some(earlier) => live = catch_up(session, earlier, head).await?,
                None => needs_checkpoint = true,
            }
        }
        let LiveSession { revision, state, local } = match live {
            Some(live) => live,
            None => {
                let (state, local) = Default::default();
                let empty = LiveSession { revision: Revision::NONE, state, local };
                let (live, was_shortened) = fold(journal.read(key, 1, head), empty).await?;
                // A fork written in format 1 can have a long journal and no checkpoint.
                needs_checkpoint |= was_shortened;
                live
            }
        };
        let draft = Draft::new(state);
        Ok(Self { session: session.clone(), draft, revision, local, needs_checkpoint })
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

    /// From now on, the agent's code gets the handle's secrets, and staged entries have them redacted.
    pub(crate) fn use_secrets(&mut self) -> Result<(), Error> {
        if !self.session.secrets.can_be_redacted() {
            return Err(Error::InvalidOption(
                "a secret must have at least 4 bytes, or it cannot be kept out of the store",
            ));
        }
        self.draft.secrets = self.session.secrets.clone();
        Ok(())
    }

    /// Returns the session's slot for `deployment`. The slot is replaced when the deployment changes.
    pub(crate) fn slot(&mut self, deployment: &Arc<Deployment>) -> Arc<SessionSlot> {
        let owner = Arc::downgrade(deployment);
        self.local.slot.take_if(|(earlier, _)| !earlier.ptr_eq(&owner));
        self.local.slot.get_or_insert_with(|| (owner, Arc::default())).1.clone()
    }

    /// Loads the `wanted` tool results, which the state omits, from the journal.
    pub(crate) async fn fill_in(&mut self, wanted: WantedResults) -> Result<(), Error> {
        let Session { shared, key, .. } = &self.session;
        let found = Box::pin(shared.journal.results(key, self.revision, wanted)).await?;
        self.draft.fill_in(&found);
        Ok(())
    }

    /// Loads every omitted tool result from the journal, unless the agent's code loads them on demand.
    pub(crate) async fn fill_in_for(&mut self, deployment: &Deployment) -> Result<(), Error> {
        if self.local.may_lack_results && !deployment.agent.fills_in_results() {
            self.fill_in(self.state().unread_results()).await?;
            self.local.may_lack_results = false;
        }
        Ok(())
    }

    /// Makes the staged entries durable. After an error the log must not be used again.
    ///
    /// Cancel requests take no lock, so if the commit conflicts with one, it is rebased and retried.
    pub(crate) async fn commit(&mut self) -> Result<(), Error> {
        loop {
            let entries = self.draft.take();
            if entries.is_empty() {
                return Ok(());
            }
            let conflict = match self.append(&entries).await {
                Err(conflict @ Error::Store(StoreError::Conflict { .. })) => conflict,
                done => return done,
            };
            let Some(mut later) = Box::pin(self.after_cancel_request()).await? else {
                return Err(conflict);
            };
            // Load omitted results first, since the entries were staged on a state that may have had them.
            later.fill_in(later.state().unread_results()).await?;
            self.revision = later.revision;
            self.draft.rebase(later.state().clone(), entries);
        }
    }

    /// Runs `work`, and cancels `turn` if another writer commits meanwhile. That writer has either requested
    /// the cancellation or taken the session over.
    pub(crate) async fn cancelling_on_write<T>(
        &self,
        turn: &CancellationToken,
        work: impl Future<Output = T>,
    ) -> T {
        if self.state().is_cancel_requested() {
            turn.cancel();
        }
        let watching = async {
            let mut watch = SessionWatch::new(self.session.journal(), &self.session.key);
            // Ignore store errors here. If the outage lasts, the next commit reports it.
            while watch.changed_from(self.revision).await.is_err() {}
            turn.cancel();
            pending::<Infallible>().await
        };
        match select(pin!(work), pin!(watching)).await {
            Either::Left((done, _)) => done,
        }
    }

    /// Reopens the session if the only commits added since `self.revision` are cancel requests.
    async fn after_cancel_request(&self) -> Result<Option<Self>, Error> {
        let later = Self::open(&self.session).await?;
        if !self.exists() || later.revision.number <= self.revision.number {
            return Ok(None);
        }
        let Session { shared, key, .. } = &self.session;
        let added = shared.journal.read_after(key, self.revision, later.revision).await?;
        let Some(mut added) = added else { return Ok(None) };
        while let Some(commit) = added.next().await? {
            if commit.entries != [Entry::CancelRequested] {
                return Ok(None);
            }
        }
        Ok(Some(later))
    }

    async fn append(&mut self, entries: &[Entry]) -> Result<(), Error> {
        let (journal, key, now) = (self.session.journal(), &self.session.key, self.session.now());
        let mut appending = AppendBuilder::new(key, self.revision);
        if let Some(deployment) = self.local.slot.as_ref().and_then(|(owner, _)| owner.upgrade()) {
            let (agent, brought_model) = (&deployment.agent, self.session.own_model_id().is_some());
            appending.known_static.skills = agent.dynamic_skills().is_empty();
            let varies = matches!(self.session.model_source(), ModelSource::Function(_));
            let is_chosen = self.session.dynamic_model(agent).is_some();
            appending.known_static.model = !(is_chosen || brought_model || varies);
            appending.keeps_results = !agent.fills_in_results();
        }
        appending.needs_checkpoint = self.needs_checkpoint;
        appending.encode(entries, Some(now), now);
        if appending.needs_checkpoint && !appending.keeps_results {
            self.draft.leave_out_large_results();
            self.local.may_lack_results = true;
        }
        let span = tracing::debug_span!("commit", entries = entries.len());
        self.revision = journal.append(appending.finish(self.state())).instrument(span).await?;
        self.needs_checkpoint = false;

        let (state, local) = (self.state().clone(), self.local.clone());
        let live = LiveSession { revision: self.revision, state, local };
        let _dropped_outside_the_lock = journal.live.lock().push(key.clone(), live);
        Ok(())
    }
}

/// Applies the commits after `live`, or returns `None` if the session it describes was deleted.
async fn catch_up(
    session: &Session,
    live: LiveSession,
    head: Revision,
) -> Result<Option<LiveSession>, Error> {
    if live.revision == head {
        return Ok(Some(live));
    }
    let later = session.journal().read_after(&session.key, live.revision, head).await?;
    let Some(later) = later else { return Ok(None) };
    Ok(Some(fold(later, live).await?.0))
}

/// Applies the reader's commits to `live`, and also returns whether any entry justifies a checkpoint.
async fn fold(
    mut reader: CommitReader<'_>,
    mut live: LiveSession,
) -> Result<(LiveSession, bool), Error> {
    let mut was_shortened = false;
    while let Some(commit) = reader.next().await? {
        for entry in &commit.entries {
            if let Entry::Shortened(cuts) = entry {
                let wanted = live.state.unread_among(cuts);
                live.state
                    .fill_in(&reader.journal.results(reader.key, live.revision, wanted).await?);
            }
            if !commit.try_apply(entry, &mut live.state) {
                return Err(reader.damage().await);
            }
            was_shortened |= shortens(entry, false);
        }
        live.revision = commit.revision;
    }
    Ok((live, was_shortened))
}
