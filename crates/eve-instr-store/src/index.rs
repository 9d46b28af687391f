//! The index, by which sessions are found without reading their journals.

use eve_instr_model::{Digest, SessionId, TenantId, Timestamp};

use crate::{Revision, SessionKey};

/// A change to one session's index data.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct IndexUpdate {
    /// Replaces the stored entry, except that a title of `None` keeps the stored title.
    pub entry: IndexEntry,
    /// Keys by which [`IndexQuery::caller`] finds the session from now on.
    pub callers: Vec<String>,
}

/// The facts about a session that the index holds, for listing it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct IndexEntry {
    /// Whether the session has an open turn.
    pub status: TurnStatus,
    /// How many turns have begun.
    pub turns: u64,
    /// The id of the latest turn's caller.
    pub caller: Option<String>,
    /// The start of the session's first input.
    pub title: Option<String>,
}

/// Whether a session has an open turn. The built-in stores persist these discriminants.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum TurnStatus {
    /// No turn is open.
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
    /// The tenant whose id has this digest. SQLite's format 1 kept only the digest, and the store
    /// learns the id when that tenant next writes or lists its sessions.
    Unnamed(Digest),
}

impl ListedTenant {
    /// The tenant as a [`SessionKey`] has it, or else the digest of an unnamed tenant.
    pub fn id(&self) -> Result<Option<TenantId>, Digest> {
        match self {
            Self::None => Ok(None),
            Self::Named(tenant) => Ok(Some(tenant.clone())),
            Self::Unnamed(digest) => Err(*digest),
        }
    }
}

impl From<Option<TenantId>> for ListedTenant {
    fn from(tenant: Option<TenantId>) -> Self {
        tenant.map_or(Self::None, Self::Named)
    }
}

/// A session as it was when a query found it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListedSession {
    /// The session's tenant.
    pub tenant: ListedTenant,
    /// The session's id.
    pub session: SessionId,
    /// The session's revision.
    pub revision: Revision,
    /// The session's place in write order: higher if it was written later, regardless of timestamps.
    pub position: u64,
    /// The time of the first commit.
    pub created: Timestamp,
    /// The time of the last commit.
    pub updated: Timestamp,
    /// The index entry, or `None` if the session is unindexed, as it is just after migration from format 1.
    pub entry: Option<IndexEntry>,
}

impl ListedSession {
    /// The session's key, unless its tenant is unnamed.
    pub fn key(&self) -> Option<SessionKey> {
        Some(SessionKey { tenant: self.tenant.id().ok()?, session: self.session.clone() })
    }
}

/// The tenants whose sessions a query searches.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Tenants {
    /// The sessions of this tenant, or those of no tenant.
    One(Option<TenantId>),
    /// Every session.
    All,
}

/// Asks for a page of sessions. An unindexed session matches any status and any caller.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IndexQuery {
    /// The tenants whose sessions are searched.
    pub tenants: Tenants,
    /// Only sessions with one of these statuses. An empty list allows all.
    pub statuses: Vec<TurnStatus>,
    /// Only sessions that have ever had this among their [`IndexUpdate::callers`].
    pub caller: Option<String>,
    /// Only sessions whose last commit was at this time or earlier.
    pub updated_by: Option<Timestamp>,
    /// Only sessions with a lower [`ListedSession::position`].
    pub below: Option<u64>,
    /// The most sessions that the page may hold.
    pub limit: usize,
}

impl IndexQuery {
    /// A query for the most recently written sessions, with no filters.
    pub fn latest(tenants: Tenants, limit: usize) -> Self {
        Self { tenants, statuses: Vec::new(), caller: None, updated_by: None, below: None, limit }
    }
}
