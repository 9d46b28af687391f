//! Answering a [`SessionQuery`].

use std::time::Duration;

use eve_instr_store::{
    CatalogQuery, Filing, Heading, Listed, ListedTenant, Standing, StoreError, Tenants,
};
use futures_util::future::try_join_all;

use super::{Activity, Cursor, FoundSession, SessionPage, SessionQuery, scan};
use crate::{Error, Runtime, Session, Tenant, journal::retrying, runtime::Shared};

/// The most sessions that are fetched from the store at once.
const LARGEST_FETCH: usize = 1024;
/// How many are looked into at once.
const TOGETHER: usize = 64;

/// What became of a session that the store gave.
struct Examined {
    found: Option<FoundSession>,
    /// What the catalog lacked, and can be told now.
    filing: Option<Filing>,
}

impl Tenant {
    /// A page of the tenant's sessions.
    pub async fn find_sessions(&self, query: &SessionQuery) -> Result<SessionPage, Error> {
        self.shared.page(self.alone(), query).await
    }

    /// The tenant's session that was written to last, even if a clock has stepped back since.
    pub async fn latest_session(&self) -> Result<Option<Session>, Error> {
        let (catalog, query) = (self.shared.catalog()?, CatalogQuery::latest(self.alone(), 1));
        let latest = retrying(|| catalog.find(&query)).await?.pop();
        Ok(latest.map(|listed| self.session(listed.session)))
    }

    pub(crate) fn alone(&self) -> Tenants {
        Tenants::One(self.id.clone())
    }
}

impl Runtime {
    /// A page of all the sessions in the store, whatever their tenant.
    pub async fn find_sessions_of_all_tenants(
        &self,
        query: &SessionQuery,
    ) -> Result<SessionPage, Error> {
        self.shared.page(Tenants::All, query).await
    }

    /// Up to `limit` tenants that have sessions. For the next page, give the last of them as `after`.
    pub async fn tenants(
        &self,
        after: Option<&ListedTenant>,
        limit: usize,
    ) -> Result<Vec<ListedTenant>, Error> {
        let catalog = self.shared.catalog()?;
        Ok(retrying(|| catalog.tenants(after, limit)).await?)
    }
}

impl Shared {
    async fn page(&self, tenants: Tenants, query: &SessionQuery) -> Result<SessionPage, Error> {
        let asked = query.for_store(tenants, (self.options.clock)());
        let (found, next) = self.find(asked, query).await?;
        Ok(SessionPage { sessions: found.into_iter().map(|(_, found)| found).collect(), next })
    }

    /// Up to the query's limit of what the store gives for `asked`, and where to go on.
    pub(super) async fn find(
        &self,
        mut asked: CatalogQuery,
        query: &SessionQuery,
    ) -> Result<(Vec<(Listed, FoundSession)>, Option<Cursor>), Error> {
        let (catalog, mut found) = (self.catalog()?, Vec::new());
        // One more than is wanted shows whether there is another page.
        asked.limit = query.page_size().saturating_add(1).min(LARGEST_FETCH);
        loop {
            let fetched = retrying(|| catalog.find(&asked)).await?;
            let mut rest = fetched.as_slice();
            while !rest.is_empty() {
                let room = query.page_size() - found.len();
                if room == 0 {
                    return Ok((found, asked.below.map(Cursor)));
                }
                let group;
                (group, rest) = rest.split_at(rest.len().min(room).min(TOGETHER));
                found.extend(self.examine_all(group, query).await?);
                asked.below = group.last().map(|listed| listed.position);
            }
            if fetched.len() < asked.limit {
                return Ok((found, None));
            }
            asked.limit = (asked.limit * 4).min(LARGEST_FETCH);
        }
    }

    async fn examine_all(
        &self,
        group: &[Listed],
        query: &SessionQuery,
    ) -> Result<Vec<(Listed, FoundSession)>, Error> {
        let now = (self.options.clock)();
        let group: Vec<_> = group.iter().filter(|listed| query.admits(listed, now)).collect();
        let examining: Vec<_> = group.iter().map(|listed| self.examine(listed, query)).collect();
        let (mut found, mut filings) = (Vec::new(), Vec::new());
        for (listed, examined) in group.into_iter().zip(try_join_all(examining).await?) {
            found.extend(examined.found.map(|session| (listed.clone(), session)));
            filings.extend(examined.filing.map(|filing| (listed.clone(), filing)));
        }
        // It only spares the next query this reading, so a store that takes no writes can be listed.
        if !filings.is_empty()
            && let Err(error) = self.catalog()?.file(&filings).await
        {
            tracing::warn!(error = &error as &dyn std::error::Error, "could not file sessions");
        }
        Ok(found)
    }

    async fn examine(&self, listed: &Listed, query: &SessionQuery) -> Result<Examined, Error> {
        let catalog = self.catalog()?;
        let (heading, mut matches, filing) = match &listed.heading {
            Some(heading) => (heading.clone(), true, None),
            None => {
                let (filing, is_whole) = scan::filing_of(catalog, listed).await?;
                let matches = query.caller.as_ref().is_none_or(|id| filing.callers.contains(id));
                (filing.heading.clone(), matches, is_whole.then_some(filing))
            }
        };
        let Heading { standing, turns, caller, title } = heading;
        let activity = self.activity(listed, standing).await?;
        matches &= query.activities.is_empty() || query.activities.contains(&activity);
        if matches && let Some(text) = &query.text {
            matches = scan::has_text(catalog, listed, text).await?;
        }
        if matches && let Some(text) = &query.told {
            matches = scan::was_told(catalog, listed, text).await?;
        }
        if let Some(on_read) = &query.progress
            && (listed.heading.is_none() || query.text.is_some() || query.told.is_some())
        {
            on_read();
        }
        let found = matches.then(|| FoundSession {
            session: listed.session.clone(),
            tenant: listed.tenant.clone(),
            activity,
            turns,
            caller,
            title: title.unwrap_or_default(),
            created: listed.created,
            updated: listed.updated,
            cursor: Cursor(listed.position),
        });
        Ok(Examined { found, filing })
    }

    /// The journal shows that a turn is open, and only the session's lock whether anyone is running it.
    async fn activity(&self, listed: &Listed, standing: Standing) -> Result<Activity, StoreError> {
        match standing {
            Standing::Idle => return Ok(Activity::Idle),
            Standing::Parked => return Ok(Activity::Parked),
            Standing::Open => {}
        }
        let (store, Some(key)) = (&self.store, listed.key()) else {
            return Ok(Activity::Interrupted);
        };
        match retrying(|| store.lock(&key, Duration::ZERO)).await {
            Ok(lock) => lock.release().await,
            Err(StoreError::Busy { .. }) => return Ok(Activity::Running),
            // A store that takes no writes, as a replica, gives no lock.
            Err(StoreError::Failed(_)) => {}
            Err(error) => return Err(error),
        }
        let has_moved_on = retrying(|| store.revision(&key)).await? != listed.revision;
        Ok(if has_moved_on { Activity::Running } else { Activity::Interrupted })
    }
}
