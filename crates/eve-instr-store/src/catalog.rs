//! What a store offers beyond running turns: finding sessions, importing and removing many at once,
//! and keeping once the text that many have in common.

use std::{ops::Range, sync::Arc};

use async_trait::async_trait;
use eve_instr_model::{BoxError, Digest, SessionId, TenantId, Timestamp};

use crate::{
    Commit, Document, DocumentKey, HistoryStore, Record, Revision, SessionKey, StoreError,
};

/// One or more commits for one session, which are written together or not at all.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Append {
    /// The session.
    pub session: SessionKey,
    /// The revision that it must be at.
    pub expected: Revision,
    /// The commits, in order. There is at least one.
    pub commits: Vec<SharingCommit>,
    /// What they change in the catalog. With `None` the session is unfiled from now on, as it is
    /// after [`HistoryStore::append`](crate::HistoryStore::append). One that is unfiled stays so.
    pub filing: Option<Filing>,
}

impl Append {
    /// A commit that shares nothing and leaves its session unfiled.
    pub fn plain(session: &SessionKey, expected: Revision, commit: &Commit) -> Self {
        let commits = vec![commit.clone().into()];
        Self { session: session.clone(), expected, commits, filing: None }
    }

    /// Each commit, with the revision that it leads to.
    pub fn numbered(&self) -> impl Iterator<Item = (Revision, &SharingCommit)> {
        self.commits.iter().zip(1..).map(|(sharing, step)| {
            let number = self.expected.number.saturating_add(step);
            (Revision { number, key: sharing.commit.key }, sharing)
        })
    }

    /// The revision that the last commit leads to.
    pub fn revision(&self) -> Revision {
        self.numbered().last().map_or(self.expected, |(revision, _)| revision)
    }

    /// The times of the first and the last commit.
    pub(crate) fn times(&self) -> Result<(Timestamp, Timestamp), StoreError> {
        match (self.commits.first(), self.commits.last()) {
            (Some(first), Some(last)) => Ok((first.commit.at, last.commit.at)),
            _ => Err(StoreError::Failed("an append needs at least one commit".into())),
        }
    }

    pub(crate) fn conflict(&self) -> StoreError {
        StoreError::Conflict { session: self.session.session.clone() }
    }
}

/// A commit, with the parts of it that other sessions are likely to have too.
///
/// A store may keep each such part once, for as long as any session has it. Reads give whole bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SharingCommit {
    /// The commit.
    pub commit: Commit,
    /// Ranges of its entries, in order and apart from each other.
    pub in_entries: Vec<Range<usize>>,
    /// The same for its checkpoint.
    pub in_checkpoint: Vec<Range<usize>>,
}

impl From<Commit> for SharingCommit {
    fn from(commit: Commit) -> Self {
        Self { commit, in_entries: Vec::new(), in_checkpoint: Vec::new() }
    }
}

/// What the catalog is told of a session.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Filing {
    /// It replaces the stored heading, but a title of `None` keeps the stored title.
    pub heading: Heading,
    /// Names for callers, by each of which the session can be found from now on.
    pub callers: Vec<String>,
}

/// What a list shows of a session.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Heading {
    /// Whether it has an open turn.
    pub standing: Standing,
    /// How many turns have begun.
    pub turns: u64,
    /// The id of the latest turn's caller.
    pub caller: Option<String>,
    /// A few words to know it by.
    pub title: Option<String>,
}

/// Whether a session has an open turn. The numbers are what the built-in stores write.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Standing {
    /// It has none.
    #[default]
    Idle = 0,
    /// A turn is running, or was interrupted.
    Open = 1,
    /// A turn waits for an answer.
    Parked = 2,
}

/// The tenant of a session that was found.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ListedTenant {
    /// The session belongs to no tenant.
    None,
    /// The tenant with this id.
    Named(TenantId),
    /// The tenant whose id has this digest. SQLite's format 1 kept no more, and the store learns
    /// the id when that tenant next writes or lists its sessions.
    Unnamed(Digest),
}

impl From<Option<TenantId>> for ListedTenant {
    fn from(tenant: Option<TenantId>) -> Self {
        tenant.map_or(Self::None, Self::Named)
    }
}

/// A session as it was when it was found.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    /// Its tenant.
    pub tenant: ListedTenant,
    /// Its id.
    pub session: SessionId,
    /// Its revision.
    pub revision: Revision,
    /// Higher for a session that was written later, whatever any clock said.
    pub position: u64,
    /// The time of its first commit.
    pub created: Timestamp,
    /// The time of its last commit.
    pub updated: Timestamp,
    /// `None` if it is unfiled, as one from format 1 is at first.
    pub heading: Option<Heading>,
}

impl Listed {
    /// Its key, unless its tenant is unnamed.
    pub fn key(&self) -> Option<SessionKey> {
        let tenant = match &self.tenant {
            ListedTenant::None => None,
            ListedTenant::Named(tenant) => Some(tenant.clone()),
            ListedTenant::Unnamed(_) => return None,
        };
        Some(SessionKey { tenant, session: self.session.clone() })
    }
}

/// Whose sessions are looked through.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Tenants {
    /// Those of this tenant, or of none.
    One(Option<TenantId>),
    /// Everyone's.
    All,
}

/// Asks for a page of sessions. An unfiled one passes for any standing and any caller.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CatalogQuery {
    /// Whose.
    pub tenants: Tenants,
    /// Only those with one of these standings, unless it is empty.
    pub standings: Vec<Standing>,
    /// Only those that were ever filed under this caller.
    pub caller: Option<String>,
    /// Only those whose last commit was at this time or earlier.
    pub updated_by: Option<Timestamp>,
    /// Only those with a lower [`Listed::position`].
    pub below: Option<u64>,
    /// The most sessions that the page may hold.
    pub limit: usize,
}

impl CatalogQuery {
    /// The latest sessions, of any kind.
    pub fn latest(tenants: Tenants, limit: usize) -> Self {
        Self { tenants, standings: Vec::new(), caller: None, updated_by: None, below: None, limit }
    }
}

/// One part of an import.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Addition {
    /// Commits of a session.
    Commits(Append),
    /// A document, which must be new or be stored in this very version.
    Document(DocumentKey, Document),
}

/// The parts of an import. Taking the next may block, as reading a file does.
pub type Additions = Box<dyn Iterator<Item = Result<Addition, BoxError>> + Send>;

/// The optional half of a store, which [`HistoryStore::catalog`](crate::HistoryStore::catalog) gives.
#[async_trait]
pub trait Catalog: HistoryStore {
    /// Appends as [`HistoryStore::append`](crate::HistoryStore::append) does, retries included.
    async fn append_filed(&self, append: Arc<Append>) -> Result<Revision, StoreError>;

    /// Makes all of `additions` in one transaction, or none. It is not safe to repeat: an append that
    /// has been made before is a [`StoreError::Conflict`]. Another version of a document is
    /// [`StoreError::DocumentExists`], and an error among them comes back as [`StoreError::Failed`].
    async fn import(&self, additions: Additions) -> Result<(), StoreError>;

    /// The sessions that match, highest position first.
    async fn find(&self, query: &CatalogQuery) -> Result<Vec<Listed>, StoreError>;

    /// Up to `limit` tenants that have sessions, in a fixed order that is the store's own choice.
    async fn tenants(
        &self,
        after: Option<&ListedTenant>,
        limit: usize,
    ) -> Result<Vec<ListedTenant>, StoreError>;

    /// Reads as [`HistoryStore::read`](crate::HistoryStore::read) does. Only a store that lists
    /// [unnamed tenants](ListedTenant::Unnamed) needs more than the default.
    async fn read_listed(
        &self,
        session: &Listed,
        numbers: Range<u64>,
    ) -> Result<Vec<Record>, StoreError> {
        let Some(key) = session.key() else { return Ok(Vec::new()) };
        self.read(&key, numbers).await
    }

    /// Files each session that is still at its listed revision. No position changes.
    async fn file(&self, filings: &[(Listed, Filing)]) -> Result<(), StoreError>;

    /// Deletes each session that is still at its listed revision, as
    /// [`HistoryStore::delete`](crate::HistoryStore::delete) does. Says for each whether it is gone.
    async fn delete_listed(&self, sessions: &[Listed]) -> Result<Vec<bool>, StoreError>;
}
