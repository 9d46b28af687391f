//! A store that lasts as long as its process.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    fmt,
    ops::Range,
    time::Duration,
};

use async_trait::async_trait;
use eve_instr_model::{DeliveryId, Timestamp};
use parking_lot::Mutex;

use crate::{
    Append, Checkpoint, Commit, Deletion, Document, DocumentKey, DocumentQuery, DocumentStore,
    HistoryStore, ImportItem, ImportItems, IndexEntry, IndexQuery, IndexUpdate, ListedSession,
    ListedTenant, LocalLocks, Record, Revision, SessionKey, SessionLock, SessionSummary,
    StoreError, Tenants, Write,
};

/// Keeps sessions in memory, for tests and for sessions that need not last.
#[derive(Default)]
pub struct MemoryStore {
    sessions: Mutex<Sessions>,
    documents: Mutex<BTreeMap<DocumentKey, Document>>,
    locks: LocalLocks,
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

    /// Applies `append`. The caller must have checked that the session is at the expected revision.
    fn write(&mut self, append: &Append, (created, updated): (Timestamp, Timestamp)) {
        let new = || Session { created, is_indexed: true, ..Session::default() };
        let session = self.by_key.entry(append.session.clone()).or_insert_with(new);
        self.last_position += 1;
        (session.updated, session.position) = (updated, self.last_position);
        session.is_indexed &= append.index.is_some();
        append.index.iter().for_each(|update| session.index(update));
        for (revision, commit) in append.numbered() {
            let Commit { entries, deliveries, checkpoint, .. } = commit;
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
    entry: IndexEntry,
    is_indexed: bool,
    callers: HashSet<String>,
}

impl Session {
    fn revision(&self) -> Revision {
        self.records.last().map_or(Revision::NONE, |record| record.revision)
    }

    fn index(&mut self, IndexUpdate { entry, callers }: &IndexUpdate) {
        let title = entry.title.clone().or_else(|| self.entry.title.take());
        self.entry = IndexEntry { title, ..entry.clone() };
        self.callers.extend(callers.iter().cloned());
    }

    fn matches(&self, key: &SessionKey, query: &IndexQuery) -> bool {
        let passes = |entry: &IndexEntry| {
            (query.statuses.is_empty() || query.statuses.contains(&entry.status))
                && query.caller.as_ref().is_none_or(|caller| self.callers.contains(caller))
        };
        !matches!(&query.tenants, Tenants::One(tenant) if *tenant != key.tenant)
            && query.below.is_none_or(|position| self.position < position)
            && query.updated_by.is_none_or(|time| self.updated <= time)
            && (!self.is_indexed || passes(&self.entry))
    }
}

impl MemoryStore {
    fn look_up<T>(&self, key: &SessionKey, find: impl FnOnce(&Session) -> Option<T>) -> Option<T> {
        self.sessions.lock().by_key.get(key).and_then(find)
    }

    fn add_commits(&self, append: &Append) -> Result<(), StoreError> {
        let (revision, times) = (append.revision(), append.times()?);
        let mut sessions = self.sessions.lock();
        if sessions.revision(&append.session) == append.expected {
            sessions.write(append, times);
        }
        match sessions.records(&append.session, revision.number..u64::MAX).first() {
            Some(record) if record.revision == revision => Ok(()),
            _ => Err(append.conflict()),
        }
    }

    fn import(&self, items: ImportItems) -> Result<(), StoreError> {
        let (mut appends, mut added) = (Vec::new(), Vec::new());
        for item in items {
            match item.map_err(StoreError::Failed)? {
                ImportItem::Commits(append) => appends.push(append),
                ImportItem::Document(key, document) => added.push((key, document)),
            }
        }
        let (mut documents, mut versions) = (self.documents.lock(), HashMap::new());
        for (key, document) in &added {
            let earlier = versions.insert(key, document.version);
            let earlier = earlier.or_else(|| Some(documents.get(key)?.version));
            if earlier.is_some_and(|version| version != document.version) {
                return Err(StoreError::DocumentConflict(key.name.clone()));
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
}

#[async_trait]
impl HistoryStore for MemoryStore {
    async fn append(&self, write: Write) -> Result<(), StoreError> {
        match write {
            Write::Commits(append) => self.add_commits(&append)?,
            Write::Index(updates) => {
                let mut sessions = self.sessions.lock();
                for (listed, update) in updates {
                    if let Some(session) =
                        listed.key().and_then(|key| sessions.by_key.get_mut(&key))
                        && session.revision() == listed.revision
                    {
                        session.index(&update);
                        session.is_indexed = true;
                    }
                }
            }
            Write::Document { key, expected, document } => {
                let mut documents = self.documents.lock();
                let stored = documents.get(&key).map(|stored| stored.version);
                if stored != expected && stored != Some(document.version) {
                    return Err(StoreError::DocumentConflict(key.name));
                }
                documents.insert(key, document);
            }
            Write::Import(items) => self.import(items)?,
        }
        Ok(())
    }

    async fn delete(&self, deletions: &[Deletion]) -> Result<Vec<bool>, StoreError> {
        let delete = |deletion: &Deletion| match deletion {
            Deletion::Session(key, revision) => {
                let mut sessions = self.sessions.lock();
                if sessions.revision(key) == *revision {
                    sessions.by_key.remove(key);
                }
                !sessions.by_key.contains_key(key)
            }
            Deletion::Document(key) => {
                self.documents.lock().remove(key);
                true
            }
        };
        Ok(deletions.iter().map(delete).collect())
    }

    async fn revision(&self, key: &SessionKey) -> Result<Revision, StoreError> {
        Ok(self.sessions.lock().revision(key))
    }

    async fn read(&self, key: &SessionKey, numbers: Range<u64>) -> Result<Vec<Record>, StoreError> {
        Ok(self.sessions.lock().records(key, numbers).to_vec())
    }

    async fn checkpoint(&self, key: &SessionKey) -> Result<Option<Checkpoint>, StoreError> {
        Ok(self.look_up(key, |session| session.checkpoint.clone()))
    }

    async fn find_delivery(
        &self,
        key: &SessionKey,
        delivery: &DeliveryId,
    ) -> Result<Option<u64>, StoreError> {
        Ok(self.look_up(key, |session| session.deliveries.get(delivery).copied()))
    }

    async fn summary(&self, key: &SessionKey) -> Result<Option<SessionSummary>, StoreError> {
        let session = key.session.clone();
        Ok(self.look_up(key, |&Session { created, updated, .. }| {
            Some(SessionSummary { session, created, updated })
        }))
    }

    async fn find(&self, query: &IndexQuery) -> Result<Vec<ListedSession>, StoreError> {
        let sessions = self.sessions.lock();
        let mut found: Vec<_> =
            sessions.by_key.iter().filter(|(key, session)| session.matches(key, query)).collect();
        found.sort_unstable_by_key(|(_, session)| Reverse(session.position));
        let page = found.into_iter().take(query.limit).map(|(key, session)| ListedSession {
            tenant: key.tenant.clone().into(),
            session: key.session.clone(),
            revision: session.revision(),
            position: session.position,
            created: session.created,
            updated: session.updated,
            entry: session.is_indexed.then(|| session.entry.clone()),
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

    async fn lock(&self, key: &SessionKey, wait: Duration) -> Result<SessionLock, StoreError> {
        self.locks.lock(key, wait).await
    }

    fn documents(&self) -> Option<&dyn DocumentStore> {
        Some(self)
    }
}

#[async_trait]
impl DocumentStore for MemoryStore {
    async fn get(&self, key: &DocumentKey) -> Result<Option<Document>, StoreError> {
        Ok(self.documents.lock().get(key).cloned())
    }

    async fn list(&self, query: &DocumentQuery) -> Result<Vec<(String, Document)>, StoreError> {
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
}
