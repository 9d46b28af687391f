//! Answering a [`SessionQuery`].

use eve_instr_model::{SessionId, Timestamp};
use eve_instr_store::{
    IndexEntry, IndexQuery, IndexUpdate, ListedSession, ListedTenant, Revision, Tenants,
};
use futures_util::future::try_join_all;

use super::{Cursor, FoundSession, SessionPage, SessionQuery, scan};
use crate::{
    Error, Runtime, Session, SessionStatus, Tenant, journal::Journal, runtime::SharedRuntime,
};

/// The most sessions that are fetched from the store at once, for a query that has a limit.
const LARGEST_FETCH: usize = 1024;
const EXAMINED_AT_ONCE: usize = 64;

impl Tenant {
    /// All of the tenant's sessions, the latest first. Short for [`find_sessions`](Self::find_sessions)
    /// with no condition and no limit.
    pub async fn sessions(&self) -> Result<Vec<FoundSession>, Error> {
        Ok(self.find_sessions(&SessionQuery::default().limit(usize::MAX)).await?.sessions)
    }

    /// A page of the tenant's sessions.
    pub async fn find_sessions(&self, query: &SessionQuery) -> Result<SessionPage, Error> {
        page(&self.shared, query, self.as_tenants()).await
    }

    /// The tenant's session that was written to last, even if a clock has stepped back since.
    pub async fn latest_session(&self) -> Result<Option<Session>, Error> {
        Ok(self.latest_ids(1).await?.pop().map(|id| self.session(id)))
    }

    /// The ids of the latest sessions. Unlike a search, this reads no journal that lacks an index entry.
    pub(crate) async fn latest_ids(&self, limit: usize) -> Result<Vec<SessionId>, Error> {
        let listed =
            self.shared.journal.find(&IndexQuery::latest(self.as_tenants(), limit)).await?;
        Ok(listed.into_iter().map(|listed| listed.session).collect())
    }

    pub(super) fn as_tenants(&self) -> Tenants {
        Tenants::One(self.id.clone())
    }
}

impl Session {
    /// Whether the store has this session. Its journal is not read, so a damaged session exists too.
    pub async fn exists(&self) -> Result<bool, Error> {
        Ok(self.journal().revision(&self.key).await? != Revision::NONE)
    }
}

impl Runtime {
    /// A page of all the sessions in the store, whatever their tenant.
    pub async fn find_sessions_of_all_tenants(
        &self,
        query: &SessionQuery,
    ) -> Result<SessionPage, Error> {
        page(&self.shared, query, Tenants::All).await
    }

    /// Lists up to `limit` tenants that have sessions. For the next page, pass the last tenant as `after`.
    pub async fn tenants(
        &self,
        after: Option<&ListedTenant>,
        limit: usize,
    ) -> Result<Vec<ListedTenant>, Error> {
        Ok(self.shared.journal.tenants(after, limit).await?)
    }
}

async fn page(
    shared: &SharedRuntime,
    query: &SessionQuery,
    tenants: Tenants,
) -> Result<SessionPage, Error> {
    let (journal, now) = (&*shared.journal, (shared.options.clock)());
    QueryRun { journal, query, now, probes_locks: true }.find(tenants).await
}

/// One run of a query.
pub(super) struct QueryRun<'a> {
    pub(super) journal: &'a Journal,
    pub(super) query: &'a SessionQuery,
    pub(super) now: Timestamp,
    /// Whether to probe the lock of each open turn. If false, a running turn is reported as interrupted.
    pub(super) probes_locks: bool,
}

impl QueryRun<'_> {
    pub(super) async fn find(&self, tenants: Tenants) -> Result<SessionPage, Error> {
        let (query, mut found) = (self.query, Vec::new());
        let limit = match query.page_size() {
            // Fetch all at once, so as not to miss a session that is written to between two fetches.
            usize::MAX => usize::MAX,
            // Fetch one extra session to learn whether there is another page.
            size => (size + 1).min(LARGEST_FETCH),
        };
        let mut asked = query.for_store(tenants, self.now, limit);
        loop {
            let fetched = self.journal.find(&asked).await?;
            let mut rest = fetched.as_slice();
            while !rest.is_empty() {
                let room = query.page_size() - found.len();
                if room == 0 {
                    return Ok(SessionPage { sessions: found, next: asked.below.map(Cursor) });
                }
                let group;
                (group, rest) = rest.split_at(rest.len().min(room).min(EXAMINED_AT_ONCE));
                found.extend(self.examine_all(group).await?);
                asked.below = group.last().map(|listed| listed.position);
            }
            if fetched.len() < asked.limit {
                return Ok(SessionPage { sessions: found, next: None });
            }
            asked.limit = (asked.limit * 4).min(LARGEST_FETCH);
        }
    }

    async fn examine_all(&self, group: &[ListedSession]) -> Result<Vec<FoundSession>, Error> {
        let group: Vec<_> =
            group.iter().filter(|listed| self.query.admits(listed, self.now)).collect();
        let examining: Vec<_> = group.iter().map(|listed| self.examine(listed)).collect();
        let (mut found, mut updates) = (Vec::new(), Vec::new());
        for (listed, (session, update)) in group.into_iter().zip(try_join_all(examining).await?) {
            found.extend(session);
            updates.extend(update.map(|update| (listed.clone(), update)));
        }
        self.journal.update_index(updates).await;
        Ok(found)
    }

    /// Returns the session if it matches, and an index update if it was unindexed and fully readable.
    async fn examine(
        &self,
        listed: &ListedSession,
    ) -> Result<(Option<FoundSession>, Option<IndexUpdate>), Error> {
        let query = self.query;
        let (entry, mut matches, update) = match &listed.entry {
            Some(entry) => (entry.clone(), true, None),
            None => {
                let (update, is_whole) = scan::index_of(self.journal, listed).await?;
                let matches = query.caller.as_ref().is_none_or(|id| update.callers.contains(id));
                (update.entry.clone(), matches, is_whole.then_some(update))
            }
        };
        let IndexEntry { status, turns, caller, title } = entry;
        let status = match listed.key().filter(|_| self.probes_locks) {
            Some(key) => self.journal.status(&key, listed.revision, status).await?,
            None => SessionStatus::at_rest(status),
        };
        matches &= query.statuses.is_empty() || query.statuses.contains(&status);
        if matches && let Some(text) = &query.text {
            matches = scan::has_text(self.journal, listed, text).await?;
        }
        if matches && let Some(text) = &query.told {
            matches = scan::was_told(self.journal, listed, text).await?;
        }
        if let Some(on_read) = &query.progress
            && (listed.entry.is_none() || query.text.is_some() || query.told.is_some())
        {
            on_read();
        }
        let found = matches.then(|| FoundSession {
            session: listed.session.clone(),
            tenant: listed.tenant.clone(),
            status,
            turns,
            caller,
            title: title.unwrap_or_default(),
            created: listed.created,
            updated: listed.updated,
            cursor: Cursor(listed.position),
            revision: listed.revision,
        });
        Ok((found, update))
    }
}
