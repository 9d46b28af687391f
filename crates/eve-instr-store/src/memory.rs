//! A store that lasts as long as its process.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    fmt,
    ops::Range,
    sync::Arc,
};

use async_trait::async_trait;
use eve_instr_model::{DeliveryId, TenantId, Timestamp};
use parking_lot::Mutex;

use crate::{
    Addition, Additions, Append, Catalog, CatalogQuery, Checkpoint, Commit, CommitKey, Document,
    DocumentKey, DocumentQuery, Filing, Heading, HistoryStore, Listed, ListedTenant, Record,
    Revision, SessionKey, SessionSummary, StoreError, Tenants,
};

/// Keeps sessions in memory, for tests and for sessions that need not last.
#[derive(Default)]
pub struct MemoryStore {
    sessions: Mutex<Sessions>,
    documents: Mutex<BTreeMap<DocumentKey, Document>>,
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

#[derive(Default)]
struct Sessions {
    by_key: HashMap<SessionKey, Session>,
    last_position: u64,
}

impl Sessions {
    fn revision(&self, key: &SessionKey) -> Revision {
        self.by_key.get(key).map_or(Revision::NONE, Session::revision)
    }

    fn records(&self, key: &SessionKey, numbers: Range<u64>) -> &[Record] {
        let records = self.by_key.get(key).map_or(&[][..], |session| &session.records);
        let index = |number| records.partition_point(|record| record.revision.number < number);
        records.get(index(numbers.start)..index(numbers.end)).unwrap_or_default()
    }

    /// The session must be at the expected revision.
    fn write(&mut self, append: &Append, (created, updated): (Timestamp, Timestamp)) {
        let new = || Session { created, heading: Some(Heading::default()), ..Session::default() };
        let session = self.by_key.entry(append.session.clone()).or_insert_with(new);
        self.last_position += 1;
        (session.updated, session.position) = (updated, self.last_position);
        match &append.filing {
            Some(filing) if session.heading.is_some() => session.file(filing),
            _ => session.heading = None,
        }
        for (revision, sharing) in append.numbered() {
            let Commit { entries, deliveries, checkpoint, .. } = &sharing.commit;
            session.records.push(Record { revision, entries: entries.clone() });
            session.deliveries.extend(deliveries.iter().map(|id| (id.clone(), revision.number)));
            if let Some(state) = checkpoint {
                session.checkpoint = Some(Checkpoint { revision, state: state.clone() });
            }
        }
    }
}

#[derive(Default)]
struct Session {
    records: Vec<Record>,
    deliveries: HashMap<DeliveryId, u64>,
    checkpoint: Option<Checkpoint>,
    created: Timestamp,
    updated: Timestamp,
    position: u64,
    heading: Option<Heading>,
    callers: HashSet<String>,
}

impl Session {
    fn revision(&self) -> Revision {
        self.records.last().map_or(Revision::NONE, |record| record.revision)
    }

    fn file(&mut self, Filing { heading, callers }: &Filing) {
        let title = heading.title.clone().or_else(|| self.heading.take()?.title);
        self.heading = Some(Heading { title, ..heading.clone() });
        self.callers.extend(callers.iter().cloned());
    }

    fn matches(&self, key: &SessionKey, query: &CatalogQuery) -> bool {
        let passes = |heading: &Heading| {
            (query.standings.is_empty() || query.standings.contains(&heading.standing))
                && query.caller.as_ref().is_none_or(|caller| self.callers.contains(caller))
        };
        !matches!(&query.tenants, Tenants::One(tenant) if *tenant != key.tenant)
            && query.below.is_none_or(|position| self.position < position)
            && query.updated_by.is_none_or(|time| self.updated <= time)
            && self.heading.as_ref().is_none_or(passes)
    }
}

#[async_trait]
impl Catalog for MemoryStore {
    async fn append_filed(&self, append: Arc<Append>) -> Result<Revision, StoreError> {
        let (revision, times) = (append.revision(), append.times()?);
        let mut sessions = self.sessions.lock();
        if sessions.revision(&append.session) == append.expected {
            sessions.write(&append, times);
        }
        match sessions.records(&append.session, revision.number..u64::MAX).first() {
            Some(record) if record.revision == revision => Ok(revision),
            _ => Err(append.conflict()),
        }
    }

    async fn import(&self, additions: Additions) -> Result<(), StoreError> {
        let (mut appends, mut added) = (Vec::new(), Vec::new());
        for addition in additions {
            match addition.map_err(StoreError::Failed)? {
                Addition::Commits(append) => appends.push(append),
                Addition::Document(key, document) => added.push((key, document)),
            }
        }
        let (mut documents, mut versions) = (self.documents.lock(), HashMap::new());
        for (key, document) in &added {
            let earlier = versions.insert(key, document.version);
            let earlier = earlier.or_else(|| Some(documents.get(key)?.version));
            if earlier.is_some_and(|version| version != document.version) {
                return Err(StoreError::DocumentExists(key.name.clone()));
            }
        }
        let mut sessions = self.sessions.lock();
        let (mut heads, mut times) = (HashMap::new(), Vec::new());
        for append in &appends {
            let earlier = heads.insert(&append.session, append.revision());
            if earlier.unwrap_or_else(|| sessions.revision(&append.session)) != append.expected {
                return Err(append.conflict());
            }
            times.push(append.times()?);
        }
        for (append, times) in appends.iter().zip(times) {
            sessions.write(append, times);
        }
        documents.extend(added);
        Ok(())
    }

    async fn find(&self, query: &CatalogQuery) -> Result<Vec<Listed>, StoreError> {
        let sessions = self.sessions.lock();
        let mut found: Vec<_> =
            sessions.by_key.iter().filter(|(key, session)| session.matches(key, query)).collect();
        found.sort_unstable_by_key(|(_, session)| Reverse(session.position));
        let page = found.into_iter().take(query.limit).map(|(key, session)| Listed {
            tenant: key.tenant.clone().into(),
            session: key.session.clone(),
            revision: session.revision(),
            position: session.position,
            created: session.created,
            updated: session.updated,
            heading: session.heading.clone(),
        });
        Ok(page.collect())
    }

    async fn tenants(
        &self,
        after: Option<&ListedTenant>,
        limit: usize,
    ) -> Result<Vec<ListedTenant>, StoreError> {
        let sessions = self.sessions.lock();
        let all: BTreeSet<_> =
            sessions.by_key.keys().map(|key| key.tenant.clone().into()).collect();
        Ok(all.into_iter().filter(|tenant| Some(tenant) > after).take(limit).collect())
    }

    async fn file(&self, filings: &[(Listed, Filing)]) -> Result<(), StoreError> {
        let mut sessions = self.sessions.lock();
        for (listed, filing) in filings {
            if let Some(session) = listed.key().and_then(|key| sessions.by_key.get_mut(&key))
                && session.revision() == listed.revision
            {
                session.file(filing);
            }
        }
        Ok(())
    }

    async fn delete_listed(&self, listed: &[Listed]) -> Result<Vec<bool>, StoreError> {
        let mut sessions = self.sessions.lock();
        let delete = |listed: &Listed| {
            let Some(key) = listed.key() else { return true };
            if sessions.revision(&key) == listed.revision {
                sessions.by_key.remove(&key);
            }
            !sessions.by_key.contains_key(&key)
        };
        Ok(listed.iter().map(delete).collect())
    }
}

#[async_trait]
impl HistoryStore for MemoryStore {
    async fn append(
        &self,
        key: &SessionKey,
        expected: Revision,
        commit: &Commit,
    ) -> Result<Revision, StoreError> {
        self.append_filed(Append::plain(key, expected, commit).into()).await
    }

    async fn revision(&self, key: &SessionKey) -> Result<Revision, StoreError> {
        Ok(self.sessions.lock().revision(key))
    }

    async fn read(&self, key: &SessionKey, numbers: Range<u64>) -> Result<Vec<Record>, StoreError> {
        Ok(self.sessions.lock().records(key, numbers).to_vec())
    }

    fn catalog(&self) -> Option<&dyn Catalog> {
        Some(self)
    }

    async fn checkpoint(&self, key: &SessionKey) -> Result<Option<Checkpoint>, StoreError> {
        Ok(self.sessions.lock().by_key.get(key).and_then(|session| session.checkpoint.clone()))
    }

    async fn find_delivery(
        &self,
        key: &SessionKey,
        delivery: &DeliveryId,
    ) -> Result<Option<u64>, StoreError> {
        Ok(self
            .sessions
            .lock()
            .by_key
            .get(key)
            .and_then(|session| session.deliveries.get(delivery).copied()))
    }

    async fn list(&self, tenant: Option<&TenantId>) -> Result<Vec<SessionSummary>, StoreError> {
        let sessions = self.sessions.lock();
        let own = sessions.by_key.iter().filter(|(key, _)| key.tenant.as_ref() == tenant);
        let mut summaries: Vec<_> = own
            .map(|(key, &Session { created, updated, .. })| SessionSummary {
                session: key.session.clone(),
                created,
                updated,
            })
            .collect();
        summaries.sort_by(|a, b| b.updated.cmp(&a.updated).then_with(|| a.session.cmp(&b.session)));
        Ok(summaries)
    }

    async fn summary(&self, key: &SessionKey) -> Result<Option<SessionSummary>, StoreError> {
        let summary = |&Session { created, updated, .. }| SessionSummary {
            session: key.session.clone(),
            created,
            updated,
        };
        Ok(self.sessions.lock().by_key.get(key).map(summary))
    }

    async fn delete(&self, key: &SessionKey) -> Result<bool, StoreError> {
        Ok(self.sessions.lock().by_key.remove(key).is_some())
    }

    async fn document(&self, key: &DocumentKey) -> Result<Option<Document>, StoreError> {
        Ok(self.documents.lock().get(key).cloned())
    }

    async fn put_document(
        &self,
        key: &DocumentKey,
        expected: Option<CommitKey>,
        document: &Document,
    ) -> Result<bool, StoreError> {
        let mut documents = self.documents.lock();
        let stored = documents.get(key).map(|document| document.version);
        if stored != expected {
            return Ok(stored == Some(document.version));
        }
        documents.insert(key.clone(), document.clone());
        Ok(true)
    }

    async fn list_documents(
        &self,
        query: &DocumentQuery,
    ) -> Result<Vec<(String, Document)>, StoreError> {
        let DocumentQuery { tenant, after, limit } = query;
        let start = DocumentKey { tenant: tenant.clone(), name: after.clone().unwrap_or_default() };
        let documents = self.documents.lock();
        let page = documents
            .range(start..)
            .take_while(|(key, _)| key.tenant == *tenant)
            .filter(|(key, _)| after.as_ref() != Some(&key.name))
            .take(*limit);
        Ok(page.map(|(key, document)| (key.name.clone(), document.clone())).collect())
    }

    async fn delete_document(&self, key: &DocumentKey) -> Result<bool, StoreError> {
        Ok(self.documents.lock().remove(key).is_some())
    }
}
