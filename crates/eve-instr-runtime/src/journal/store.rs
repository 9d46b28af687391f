//! The runtime's calls to its store, with retries while the store is unavailable.

use std::{num::NonZeroUsize, ops::Range, sync::Arc, time::Duration};

use eve_instr_model::DeliveryId;
use eve_instr_store::{
    Append, Checkpoint, CommitKey, Deletion, Document, DocumentKey, DocumentQuery, HistoryStore,
    ImportItems, IndexQuery, IndexUpdate, ListedSession, ListedTenant, Record, Revision,
    SessionKey, SessionLock, SessionSummary, StoreError, TurnStatus, Write, retry_unavailable,
};
use tokio::time::Instant;

use super::{claims::ClaimCache, log::LiveSessionCache, watch::Watchers};
use crate::{Error, SessionStatus, lru_cache::growing_to};

/// No retry starts later than this after the first attempt. Time spent inside the store counts, so a store
/// that has already waited for its database is not asked to wait again.
const RETRY_WINDOW: Duration = Duration::from_secs(5);

/// The runtime's only access to the store, which holds sessions, their index and documents.
pub(crate) struct Journal {
    store: Arc<dyn HistoryStore>,
    pub(super) live: LiveSessionCache,
    pub(super) watchers: Watchers,
    pub(super) claims: ClaimCache,
}

impl Journal {
    pub(crate) fn new(store: Arc<dyn HistoryStore>, live_sessions: NonZeroUsize) -> Self {
        Self {
            store,
            live: LiveSessionCache::new(growing_to(live_sessions)),
            watchers: Watchers::default(),
            claims: ClaimCache::new(growing_to(live_sessions)),
        }
    }

    /// Makes `append` durable, and returns the revision that it leads to.
    pub(crate) async fn append(&self, append: Append) -> Result<Revision, StoreError> {
        let append = Arc::new(append);
        retrying(|| self.store.append(Write::Commits(append.clone()))).await?;
        self.watchers.notify(&append.session);
        Ok(append.revision())
    }

    /// Writes an import in a single attempt, since an import is not safe to retry.
    pub(crate) async fn import(&self, items: ImportItems) -> Result<(), StoreError> {
        self.store.append(Write::Import(items)).await
    }

    /// Stores index entries. They only speed up later queries, so a failure is just logged, and a read-only
    /// store can still be listed.
    pub(crate) async fn update_index(&self, updates: Vec<(ListedSession, IndexUpdate)>) {
        if !updates.is_empty()
            && let Err(error) = self.store.append(Write::Index(updates)).await
        {
            tracing::warn!(error = &error as &dyn std::error::Error, "could not index sessions");
        }
    }

    /// Writes `document`. Returns false, and writes nothing, if the stored version is not `expected`.
    pub(super) async fn put_document(
        &self,
        key: &DocumentKey,
        expected: Option<CommitKey>,
        document: &Document,
    ) -> Result<bool, StoreError> {
        let write = || Write::Document { key: key.clone(), expected, document: document.clone() };
        match retrying(|| self.store.append(write())).await {
            Err(StoreError::DocumentConflict(_)) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// Runs the deletions, and returns for each whether its session or document is now absent.
    pub(crate) async fn delete(&self, deletions: &[Deletion]) -> Result<Vec<bool>, StoreError> {
        for deletion in deletions {
            if let Deletion::Session(key, _) = deletion {
                let _dropped_outside_the_lock = self.live.lock().pop(key);
            }
        }
        retrying(|| self.store.delete(deletions)).await
    }

    /// Deletes a session that must exist, and whose lock the caller holds.
    pub(crate) async fn delete_session(&self, key: &SessionKey) -> Result<(), Error> {
        let deletion = Deletion::Session(key.clone(), self.require(key).await?);
        if self.delete(&[deletion]).await?.contains(&false) {
            return Err(StoreError::Conflict { session: key.session.clone() }.into());
        }
        Ok(())
    }

    pub(crate) async fn revision(&self, key: &SessionKey) -> Result<Revision, StoreError> {
        retrying(|| self.store.revision(key)).await
    }

    /// The revision of a session that must exist.
    pub(crate) async fn require(&self, key: &SessionKey) -> Result<Revision, Error> {
        match self.revision(key).await? {
            Revision::NONE => Err(Error::NotFound(key.session.clone())),
            revision => Ok(revision),
        }
    }

    pub(super) async fn records(
        &self,
        key: &SessionKey,
        numbers: Range<u64>,
    ) -> Result<Vec<Record>, StoreError> {
        retrying(|| self.store.read(key, numbers.clone())).await
    }

    pub(super) async fn listed_records(
        &self,
        listed: &ListedSession,
        numbers: Range<u64>,
    ) -> Result<Vec<Record>, StoreError> {
        let session = listed.session.clone();
        match listed.tenant.id() {
            Ok(tenant) => self.records(&SessionKey { tenant, session }, numbers).await,
            Err(digest) => {
                retrying(|| self.store.read_unnamed(digest, &session, numbers.clone())).await
            }
        }
    }

    pub(super) async fn checkpoint(
        &self,
        key: &SessionKey,
    ) -> Result<Option<Checkpoint>, StoreError> {
        retrying(|| self.store.checkpoint(key)).await
    }

    pub(crate) async fn find_delivery(
        &self,
        key: &SessionKey,
        delivery: &DeliveryId,
    ) -> Result<Option<u64>, StoreError> {
        retrying(|| self.store.find_delivery(key, delivery)).await
    }

    pub(crate) async fn summary(
        &self,
        key: &SessionKey,
    ) -> Result<Option<SessionSummary>, StoreError> {
        retrying(|| self.store.summary(key)).await
    }

    pub(crate) async fn find(&self, query: &IndexQuery) -> Result<Vec<ListedSession>, StoreError> {
        retrying(|| self.store.find(query)).await
    }

    pub(crate) async fn tenants(
        &self,
        after: Option<&ListedTenant>,
        limit: usize,
    ) -> Result<Vec<ListedTenant>, StoreError> {
        retrying(|| self.store.tenants(after, limit)).await
    }

    /// Takes the session's lock, waiting up to `wait` over all attempts.
    pub(crate) async fn lock(
        &self,
        key: &SessionKey,
        wait: Duration,
    ) -> Result<SessionLock, StoreError> {
        let started = Instant::now();
        retrying(|| self.store.lock(key, wait.saturating_sub(started.elapsed()))).await
    }

    /// The session's lock, unless someone holds it.
    pub(crate) async fn try_lock(
        &self,
        key: &SessionKey,
    ) -> Result<Option<SessionLock>, StoreError> {
        match self.lock(key, Duration::ZERO).await {
            Err(StoreError::Busy { .. }) => Ok(None),
            locked => locked.map(Some),
        }
    }

    /// The status of a session whose turn had the status `stored` at `revision`. Only the session's
    /// lock shows whether anyone is running an open turn.
    pub(crate) async fn status(
        &self,
        key: &SessionKey,
        revision: Revision,
        stored: TurnStatus,
    ) -> Result<SessionStatus, StoreError> {
        if stored != TurnStatus::Open {
            return Ok(SessionStatus::at_rest(stored));
        }
        match self.try_lock(key).await {
            Ok(Some(lock)) => lock.release().await,
            Ok(None) => return Ok(SessionStatus::Running),
            // A read-only store, such as a replica, cannot grant locks.
            Err(StoreError::Failed(_)) => {}
            Err(error) => return Err(error),
        }
        let has_moved_on = self.revision(key).await? != revision;
        Ok(if has_moved_on { SessionStatus::Running } else { SessionStatus::Interrupted })
    }

    pub(crate) fn require_documents(&self) -> Result<(), StoreError> {
        self.store.documents().map(drop).ok_or(StoreError::Unsupported("documents"))
    }

    pub(crate) async fn document(&self, key: &DocumentKey) -> Result<Option<Document>, StoreError> {
        let Some(documents) = self.store.documents() else { return Ok(None) };
        retrying(|| documents.get(key)).await
    }

    pub(super) async fn list_documents(
        &self,
        query: &DocumentQuery,
    ) -> Result<Vec<(String, Document)>, StoreError> {
        let Some(documents) = self.store.documents() else { return Ok(Vec::new()) };
        retrying(|| documents.list(query)).await
    }
}

/// Retries `call` while the store is unavailable, for up to `RETRY_WINDOW`.
async fn retrying<T, Call>(call: impl Fn() -> Call) -> Result<T, StoreError>
where
    Call: Future<Output = Result<T, StoreError>>,
{
    let mut attempts = 0;
    let attempt = move || {
        attempts += 1;
        if attempts == 2 {
            tracing::warn!("the store did not answer, and is being asked again");
        }
        call()
    };
    retry_unavailable(Instant::now(), RETRY_WINDOW, attempt).await
}
