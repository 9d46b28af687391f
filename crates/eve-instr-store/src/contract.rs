//! The `HistoryStore` trait that every backend implements, and the types that it reads and returns.

use std::{ops::Range, time::Duration};

use async_trait::async_trait;
use eve_instr_model::{DeliveryId, Digest, SessionId, TenantId, Timestamp};

use crate::{
    Deletion, DocumentStore, IndexQuery, ListedSession, ListedTenant, Revision, SessionLock,
    StoreError, Write,
};

/// A session within its tenant. Both ids are arbitrary text.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionKey {
    /// The session's tenant. `None` is a namespace of its own, separate from every named tenant.
    pub tenant: Option<TenantId>,
    /// The session's id.
    pub session: SessionId,
}

/// A stored commit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    /// The session's revision after this commit.
    pub revision: Revision,
    /// The commit's [`entries`](crate::Commit::entries).
    pub entries: Vec<u8>,
}

/// A session's latest checkpoint.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkpoint {
    /// The revision of the commit that stored the checkpoint.
    pub revision: Revision,
    /// That commit's [`checkpoint`](crate::Commit::checkpoint).
    pub state: Vec<u8>,
}

/// When a session was first and last written to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SessionSummary {
    /// The session's id.
    pub session: SessionId,
    /// The time of its first commit.
    pub created: Timestamp,
    /// The time of its last commit.
    pub updated: Timestamp,
}

/// Keeps sessions as append-only lists of commits.
///
/// Only [`append`](Self::append) and [`delete`](Self::delete) change a store, so a wrapper that intercepts
/// those two methods sees every change.
///
/// A caller may stop polling any of these futures without dropping it. Other sessions must not be blocked as
/// a result, so run work that holds a shared connection on a separate task.
#[async_trait]
pub trait HistoryStore: Send + Sync + 'static {
    /// Stores all of `write` or none of it, and returns only once the write is durable.
    async fn append(&self, write: Write) -> Result<(), StoreError>;

    /// Applies each deletion, and returns for each whether its session or document is now absent.
    async fn delete(&self, deletions: &[Deletion]) -> Result<Vec<bool>, StoreError>;

    /// The session's revision, which is [`Revision::NONE`] if the session does not exist.
    async fn revision(&self, session: &SessionKey) -> Result<Revision, StoreError>;

    /// The commits whose numbers are in `numbers`, in order. The range may reach past the end.
    async fn read(
        &self,
        session: &SessionKey,
        numbers: Range<u64>,
    ) -> Result<Vec<Record>, StoreError>;

    /// Like [`read`](Self::read), for a session of an [unnamed tenant](ListedTenant::Unnamed). Only
    /// a SQLite store from format 1 lists such a tenant, so the default is an error.
    async fn read_unnamed(
        &self,
        _tenant: Digest,
        _session: &SessionId,
        _numbers: Range<u64>,
    ) -> Result<Vec<Record>, StoreError> {
        Err(StoreError::Unsupported("read_unnamed"))
    }

    /// The session's latest checkpoint.
    async fn checkpoint(&self, session: &SessionKey) -> Result<Option<Checkpoint>, StoreError>;

    /// The number of the latest commit that lists `delivery` in its `deliveries`.
    async fn find_delivery(
        &self,
        session: &SessionKey,
        delivery: &DeliveryId,
    ) -> Result<Option<u64>, StoreError>;

    /// The times of the session's first and last commits, if the session exists.
    async fn summary(&self, session: &SessionKey) -> Result<Option<SessionSummary>, StoreError>;

    /// The sessions that match, highest position first.
    async fn find(&self, query: &IndexQuery) -> Result<Vec<ListedSession>, StoreError>;

    /// Up to `limit` tenants that have sessions, starting after `after`. The store picks a stable order.
    async fn tenants(
        &self,
        after: Option<&ListedTenant>,
        limit: usize,
    ) -> Result<Vec<ListedTenant>, StoreError>;

    /// Takes the session's turn lock, or fails with [`StoreError::Busy`] after waiting for `wait`.
    ///
    /// The lock only keeps senders from wasting work; safety rests on the check in `append`.
    /// [`LocalLocks`](crate::LocalLocks) serves a store that one process uses. A store that processes
    /// share should lock across them, and free the lock of a holder that has died.
    async fn lock(&self, session: &SessionKey, wait: Duration) -> Result<SessionLock, StoreError>;

    /// The store's documents, or `None` if it does not support documents. Such a store must reject any
    /// document write with [`StoreError::Unsupported`], and cannot run an agent that has memory.
    fn documents(&self) -> Option<&dyn DocumentStore>;
}
