//! What every backend promises.

use std::{ops::Range, time::Duration};

use async_trait::async_trait;
use eve_instr_model::{DeliveryId, SessionId, TenantId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Catalog, Document, DocumentKey, DocumentQuery, SessionLock, StoreError, lock};

/// A session within its tenant. Both ids are arbitrary text.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionKey {
    /// `None` is a tenant of its own, apart from every named one.
    pub tenant: Option<TenantId>,
    /// The session.
    pub session: SessionId,
}

/// Random for each commit, and the same on every retry of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct CommitKey(pub [u8; 16]);

impl CommitKey {
    /// A key that no other commit has.
    ///
    /// # Panics
    /// If the operating system has no source of randomness.
    pub fn random() -> Self {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).expect("the operating system provides randomness");
        Self(bytes)
    }
}

/// How far a session has advanced: the number and the key of its last commit.
///
/// The key makes a session that was deleted and made again a different one to any old writer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Revision {
    /// Commits are numbered from 1, with no gaps.
    pub number: u64,
    /// That commit's key.
    pub key: CommitKey,
}

impl Revision {
    /// The revision of a session that does not exist.
    pub const NONE: Self = Self { number: 0, key: CommitKey([0; 16]) };
}

/// One atomic write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit {
    /// Serves to retry a write whose answer was lost.
    pub key: CommitKey,
    /// When it was made.
    pub at: Timestamp,
    /// The encoded journal entries.
    pub entries: Vec<u8>,
    /// The deliveries that [`HistoryStore::find_delivery`] finds here from now on.
    pub deliveries: Vec<DeliveryId>,
    /// The session's state after this commit. It replaces any earlier checkpoint.
    pub checkpoint: Option<Vec<u8>>,
}

/// A stored commit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    /// The revision that it led to.
    pub revision: Revision,
    /// Its [`Commit::entries`].
    pub entries: Vec<u8>,
}

/// A session's latest checkpoint.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkpoint {
    /// The revision of the commit that brought it.
    pub revision: Revision,
    /// Its [`Commit::checkpoint`].
    pub state: Vec<u8>,
}

/// A line in the list of sessions.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionSummary {
    /// The session.
    pub session: SessionId,
    /// The time of its first commit.
    pub created: Timestamp,
    /// The time of its last commit.
    pub updated: Timestamp,
}

/// Keeps sessions as append-only lists of commits.
///
/// A caller may stop polling any of these futures without dropping it. That must not keep other
/// sessions waiting, so work that takes a shared connection belongs on a task of its own.
#[async_trait]
pub trait HistoryStore: Send + Sync + 'static {
    /// Appends all of `commit` or none of it, if the session is at `expected`. It returns only once
    /// the write is durable.
    ///
    /// If the commit after `expected` already has this key, that revision is returned and nothing
    /// is written. Any other mismatch is [`StoreError::Conflict`].
    async fn append(
        &self,
        session: &SessionKey,
        expected: Revision,
        commit: &Commit,
    ) -> Result<Revision, StoreError>;

    /// The session's revision, which is [`Revision::NONE`] if it does not exist.
    async fn revision(&self, session: &SessionKey) -> Result<Revision, StoreError>;

    /// The commits whose numbers are in `numbers`, in order. The range may reach past the end.
    async fn read(
        &self,
        session: &SessionKey,
        numbers: Range<u64>,
    ) -> Result<Vec<Record>, StoreError>;

    /// The latest checkpoint.
    async fn checkpoint(&self, session: &SessionKey) -> Result<Option<Checkpoint>, StoreError>;

    /// The number of the latest commit that named `delivery`.
    async fn find_delivery(
        &self,
        session: &SessionKey,
        delivery: &DeliveryId,
    ) -> Result<Option<u64>, StoreError>;

    /// The sessions of one tenant, most recently updated first.
    async fn list(&self, tenant: Option<&TenantId>) -> Result<Vec<SessionSummary>, StoreError>;

    /// One session's line of that list. The default looks through the whole list.
    async fn summary(&self, session: &SessionKey) -> Result<Option<SessionSummary>, StoreError> {
        let list = self.list(session.tenant.as_ref()).await?;
        Ok(list.into_iter().find(|summary| summary.session == session.session))
    }

    /// Removes all that is stored of a session. Returns whether there was one.
    async fn delete(&self, session: &SessionKey) -> Result<bool, StoreError>;

    /// Takes the session's turn lock, waiting up to `wait` before [`StoreError::Busy`].
    ///
    /// The lock only keeps senders from wasting work; safety rests on the check in `append`. The
    /// default holds within this process. A store that processes share should do better, and free
    /// the lock of a holder that has died.
    async fn lock(&self, session: &SessionKey, wait: Duration) -> Result<SessionLock, StoreError> {
        lock::in_process(std::ptr::from_ref(self).addr(), session, wait).await
    }

    /// What finds, imports and prunes sessions, and keeps common text once. Turns run without it.
    fn catalog(&self) -> Option<&dyn Catalog> {
        None
    }

    /// The document under `key`. A store that keeps no documents leaves out all four methods.
    async fn document(&self, _key: &DocumentKey) -> Result<Option<Document>, StoreError> {
        Err(StoreError::Unsupported("document"))
    }

    /// Writes `document` durably if the stored version is `expected`, where `None` stands for no
    /// document. Returns whether it is now the stored one, as it also is on a retry.
    async fn put_document(
        &self,
        _key: &DocumentKey,
        _expected: Option<CommitKey>,
        _document: &Document,
    ) -> Result<bool, StoreError> {
        Err(StoreError::Unsupported("put_document"))
    }

    /// A page of documents with their names, in a fixed order that is the store's own choice.
    async fn list_documents(
        &self,
        _query: &DocumentQuery,
    ) -> Result<Vec<(String, Document)>, StoreError> {
        Err(StoreError::Unsupported("list_documents"))
    }

    /// Removes a document as [`delete`](Self::delete) does a session. Returns whether there was one.
    async fn delete_document(&self, _key: &DocumentKey) -> Result<bool, StoreError> {
        Err(StoreError::Unsupported("delete_document"))
    }
}
