//! A store that lasts as long as its process.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    ops::Range,
};

use async_trait::async_trait;
use eve_instr_model::{DeliveryId, TenantId, Timestamp};
use parking_lot::Mutex;

use crate::{
    Checkpoint, Commit, CommitKey, Document, DocumentKey, DocumentQuery, HistoryStore, Record,
    Revision, SessionKey, SessionSummary, StoreError,
};

/// Keeps sessions in memory, for tests and for sessions that need not last.
#[derive(Default)]
pub struct MemoryStore {
    sessions: Mutex<HashMap<SessionKey, Session>>,
    documents: Mutex<BTreeMap<DocumentKey, Document>>,
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

#[derive(Default)]
struct Session {
    records: Vec<Record>,
    deliveries: HashMap<DeliveryId, u64>,
    checkpoint: Option<Checkpoint>,
    created: Timestamp,
    updated: Timestamp,
}

impl Session {
    fn revision(&self) -> Revision {
        self.records.last().map_or(Revision::NONE, |record| record.revision)
    }

    fn records(&self, numbers: Range<u64>) -> &[Record] {
        let index = |number| self.records.partition_point(|record| record.revision.number < number);
        self.records.get(index(numbers.start)..index(numbers.end)).unwrap_or_default()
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
        let revision = Revision { number: expected.number.saturating_add(1), key: commit.key };
        let mut sessions = self.sessions.lock();
        let existing = sessions.get(key);
        if existing.map_or(Revision::NONE, Session::revision) != expected {
            let landed =
                existing.and_then(|session| session.records(revision.number..u64::MAX).first());
            return match landed {
                Some(record) if record.revision == revision => Ok(revision),
                _ => Err(StoreError::Conflict { session: key.session.clone() }),
            };
        }
        let new = || Session { created: commit.at, ..Session::default() };
        let session = sessions.entry(key.clone()).or_insert_with(new);
        session.updated = commit.at;
        session.records.push(Record { revision, entries: commit.entries.clone() });
        session.deliveries.extend(commit.deliveries.iter().map(|id| (id.clone(), revision.number)));
        if let Some(state) = &commit.checkpoint {
            session.checkpoint = Some(Checkpoint { revision, state: state.clone() });
        }
        Ok(revision)
    }

    async fn revision(&self, key: &SessionKey) -> Result<Revision, StoreError> {
        Ok(self.sessions.lock().get(key).map_or(Revision::NONE, Session::revision))
    }

    async fn read(&self, key: &SessionKey, numbers: Range<u64>) -> Result<Vec<Record>, StoreError> {
        Ok(self
            .sessions
            .lock()
            .get(key)
            .map(|session| session.records(numbers).to_vec())
            .unwrap_or_default())
    }

    async fn checkpoint(&self, key: &SessionKey) -> Result<Option<Checkpoint>, StoreError> {
        Ok(self.sessions.lock().get(key).and_then(|session| session.checkpoint.clone()))
    }

    async fn find_delivery(
        &self,
        key: &SessionKey,
        delivery: &DeliveryId,
    ) -> Result<Option<u64>, StoreError> {
        Ok(self
            .sessions
            .lock()
            .get(key)
            .and_then(|session| session.deliveries.get(delivery).copied()))
    }

    async fn list(&self, tenant: Option<&TenantId>) -> Result<Vec<SessionSummary>, StoreError> {
        let sessions = self.sessions.lock();
        let own = sessions.iter().filter(|(key, _)| key.tenant.as_ref() == tenant);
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

    async fn delete(&self, key: &SessionKey) -> Result<bool, StoreError> {
        Ok(self.sessions.lock().remove(key).is_some())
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
        let DocumentQuery { tenant, owner, after, limit } = query;
        let start = DocumentKey { tenant: tenant.clone(), name: after.clone().unwrap_or_default() };
        let documents = self.documents.lock();
        let page = documents
            .range(start..)
            .take_while(|(key, _)| key.tenant == *tenant)
            .filter(|(key, _)| after.as_ref() != Some(&key.name))
            .filter(|(_, document)| owner.is_none() || document.owner == *owner)
            .take(*limit);
        Ok(page.map(|(key, document)| (key.name.clone(), document.clone())).collect())
    }

    async fn delete_document(&self, key: &DocumentKey) -> Result<bool, StoreError> {
        Ok(self.documents.lock().remove(key).is_some())
    }
}
