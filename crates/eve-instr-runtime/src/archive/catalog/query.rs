//! A query for sessions, and the page that answers it.

use std::{collections::HashSet, num::ParseIntError, str::FromStr, sync::Arc, time::Duration};

use derive_more::Display;
use eve_instr_model::{SessionId, Timestamp};
use eve_instr_store::{IndexQuery, ListedSession, ListedTenant, Revision, Tenants};
use serde::{Deserialize, Serialize};

use crate::{SessionStatus, journal::IndexKey};

const DEFAULT_LIMIT: usize = 100;

/// Which sessions to find. The default finds the latest 100, and each method narrows that.
#[derive(derive_more::Debug, Clone, Default)]
#[must_use]
#[debug(
    "SessionQuery {{ statuses: {statuses:?}, older_than: {older_than:?}, limit: {limit:?}, .. }}"
)]
pub struct SessionQuery {
    ids: Option<Arc<HashSet<SessionId>>>,
    pub(super) statuses: Vec<SessionStatus>,
    /// The required [`IndexKey`], as a string.
    pub(super) caller: Option<String>,
    pub(super) older_than: Option<Duration>,
    since: Option<Duration>,
    /// The text to find in inputs, replies, tool calls and results, in lower case.
    pub(super) text: Option<String>,
    /// The text to find in instructions, skills and memories, in lower case.
    pub(super) told: Option<String>,
    pub(super) limit: Option<usize>,
    after: Option<Cursor>,
    pub(super) progress: Option<Arc<dyn Fn() + Send + Sync>>,
}

impl SessionQuery {
    /// Only sessions with one of these ids.
    pub fn ids(self, ids: impl IntoIterator<Item = SessionId>) -> Self {
        Self { ids: Some(Arc::new(ids.into_iter().collect())), ..self }
    }

    /// Only sessions with one of these statuses. [`SessionStatus::OPEN`] finds every open turn.
    pub fn statuses(self, statuses: impl IntoIterator<Item = SessionStatus>) -> Self {
        Self { statuses: statuses.into_iter().collect(), ..self }
    }

    /// Only sessions in which the caller with this principal id has sent a turn.
    pub fn caller(self, principal_id: impl Into<String>) -> Self {
        self.indexed_by(IndexKey::SentBy(&principal_id.into()))
    }

    /// Only sessions in which this person has approved or denied something, or replied in the model's
    /// place. It replaces [`caller`](Self::caller).
    pub fn decided_by(self, principal_id: impl Into<String>) -> Self {
        self.indexed_by(IndexKey::DecidedBy(&principal_id.into()))
    }

    /// Only sessions that were recorded on eve, which name no caller. It replaces
    /// [`caller`](Self::caller).
    pub fn recorded(self) -> Self {
        self.indexed_by(IndexKey::Recorded)
    }

    /// Only sessions that nothing has been written to for this long.
    pub fn older_than(self, age: Duration) -> Self {
        Self { older_than: Some(age), ..self }
    }

    /// Only sessions that have been written to within this time.
    pub fn since(self, age: Duration) -> Self {
        Self { since: Some(age), ..self }
    }

    /// Only sessions whose model was given this text, in any letter case, by an instruction, a skill
    /// or a memory. Each session that passes the other conditions is read to find out.
    pub fn told(self, text: &str) -> Self {
        Self { told: Some(text.to_lowercase()), ..self }
    }

    /// Only sessions with this text, in any letter case, in an input, a reply, a tool call or a
    /// result. Each session that passes the other conditions is read to find out.
    pub fn text(self, text: &str) -> Self {
        Self { text: Some(text.to_lowercase()), ..self }
    }

    /// Sets the maximum number of sessions on a page. A limit of 0 is treated as 1.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit: Some(limit.max(1)), ..self }
    }

    /// Continues from where an earlier page ended.
    pub fn after(self, cursor: Cursor) -> Self {
        Self { after: Some(cursor), ..self }
    }

    /// Calls `on_read` after each read of a session's journal. Journals are read for a text search, and once
    /// for each unindexed session from format 1.
    pub fn progress(self, on_read: impl Fn() + Send + Sync + 'static) -> Self {
        Self { progress: Some(Arc::new(on_read)), ..self }
    }

    /// If this query asks for a person, the query for the recorded sessions that meet its other conditions.
    /// A recording names nobody, so this query cannot search those.
    pub fn unsearched(&self) -> Option<Self> {
        let names_person =
            self.caller.as_ref().is_some_and(|key| *key != IndexKey::Recorded.to_string());
        names_person.then(|| self.clone().recorded())
    }

    pub(super) fn indexed_by(self, key: IndexKey<'_>) -> Self {
        Self { caller: Some(key.to_string()), ..self }
    }

    pub(super) fn page_size(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT)
    }

    /// Whether anything narrows the query.
    pub(super) fn has_conditions(&self) -> bool {
        let Self { ids, statuses, caller, older_than, since, text, told, limit, after, .. } = self;
        ids.is_some()
            || !statuses.is_empty()
            || [caller, text, told].iter().any(|text| text.is_some())
            || [older_than, since].iter().any(|age| age.is_some())
            || limit.is_some()
            || after.is_some()
    }

    /// Whether a session passes the conditions that the store ignores and that need no journal.
    pub(super) fn admits(&self, listed: &ListedSession, now: Timestamp) -> bool {
        self.ids.as_ref().is_none_or(|ids| ids.contains(&listed.session))
            && self.since.is_none_or(|age| listed.updated >= before(now, age))
    }

    /// The conditions that the store's index can check.
    pub(super) fn for_store(&self, tenants: Tenants, now: Timestamp, limit: usize) -> IndexQuery {
        IndexQuery {
            tenants,
            statuses: self.statuses.iter().map(|status| status.turn_status()).collect(),
            caller: self.caller.clone(),
            updated_by: self.older_than.map(|age| before(now, age)),
            below: self.after.map(|Cursor(position)| position),
            limit,
        }
    }
}

pub(super) fn before(now: Timestamp, age: Duration) -> Timestamp {
    Timestamp(now.0.saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX)))
}

/// A position in one store's list of sessions. It can be converted to and from a string.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
pub struct Cursor(pub(super) u64);

impl FromStr for Cursor {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        text.parse().map(Self)
    }
}

/// One page of sessions, the most recently written first.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionPage {
    /// The matching sessions on this page.
    pub sessions: Vec<FoundSession>,
    /// Where the next page starts, if there may be more. A session that is written to meanwhile moves
    /// to the front, and is on no later page.
    pub next: Option<Cursor>,
}

/// A session that a query found, with its summary.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FoundSession {
    /// The session's id.
    pub session: SessionId,
    /// The session's tenant.
    pub tenant: ListedTenant,
    /// The session's status when it was found.
    pub status: SessionStatus,
    /// How many turns have begun.
    pub turns: u64,
    /// The principal id of the latest turn's caller.
    pub caller: Option<String>,
    /// The start of the session's first input.
    pub title: String,
    /// When the session was first written to.
    pub created: Timestamp,
    /// When the session was last written to.
    pub updated: Timestamp,
    /// The session's position in the list. Pass it to [`SessionQuery::after`] to continue from here.
    pub cursor: Cursor,
    pub(super) revision: Revision,
}
