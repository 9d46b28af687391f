//! A store of your own, under the conformance suite.
//!
//! This one wraps another store, and keeps an audit trail of all that is written and deleted.
//! `src/memory.rs` shows a whole backend.
//!
//! Run it with `cargo run --example own_store --features conformance`.

use std::{ops::Range, sync::mpsc, time::Duration};

use eve_instr_model::{DeliveryId, Digest, SessionId};
use eve_instr_store::{
    Checkpoint, Deletion, DocumentStore, HistoryStore, IndexQuery, ListedSession, ListedTenant,
    MemoryStore, Record, Revision, SessionKey, SessionLock, SessionSummary, StoreError, Write,
    async_trait, conformance,
};

struct Audited<Store> {
    inner: Store,
    trail: mpsc::Sender<String>,
}

#[async_trait]
impl<Store: HistoryStore> HistoryStore for Audited<Store> {
    async fn append(&self, write: Write) -> Result<(), StoreError> {
        let (sessions, documents) = (self.trail.clone(), self.trail.clone());
        let write = write.map(
            move |append| _ = sessions.send(format!("append to {:?}", append.session)),
            move |key, _| _ = documents.send(format!("write {key:?}")),
        );
        self.inner.append(write).await
    }

    async fn delete(&self, deletions: &[Deletion]) -> Result<Vec<bool>, StoreError> {
        _ = self.trail.send(format!("delete {deletions:?}"));
        self.inner.delete(deletions).await
    }

    async fn revision(&self, key: &SessionKey) -> Result<Revision, StoreError> {
        self.inner.revision(key).await
    }

    async fn read(&self, key: &SessionKey, numbers: Range<u64>) -> Result<Vec<Record>, StoreError> {
        self.inner.read(key, numbers).await
    }

    async fn read_unnamed(
        &self,
        tenant: Digest,
        session: &SessionId,
        numbers: Range<u64>,
    ) -> Result<Vec<Record>, StoreError> {
        self.inner.read_unnamed(tenant, session, numbers).await
    }

    async fn checkpoint(&self, key: &SessionKey) -> Result<Option<Checkpoint>, StoreError> {
        self.inner.checkpoint(key).await
    }

    async fn find_delivery(
        &self,
        key: &SessionKey,
        delivery: &DeliveryId,
    ) -> Result<Option<u64>, StoreError> {
        self.inner.find_delivery(key, delivery).await
    }

    async fn summary(&self, key: &SessionKey) -> Result<Option<SessionSummary>, StoreError> {
        self.inner.summary(key).await
    }

    async fn find(&self, query: &IndexQuery) -> Result<Vec<ListedSession>, StoreError> {
        self.inner.find(query).await
    }

    async fn tenants(
        &self,
        after: Option<&ListedTenant>,
        limit: usize,
    ) -> Result<Vec<ListedTenant>, StoreError> {
        self.inner.tenants(after, limit).await
    }

    async fn lock(&self, key: &SessionKey, wait: Duration) -> Result<SessionLock, StoreError> {
        self.inner.lock(key, wait).await
    }

    fn documents(&self) -> Option<&dyn DocumentStore> {
        self.inner.documents()
    }
}

#[tokio::main]
async fn main() -> Result<(), conformance::Failures> {
    let (trail, lines) = mpsc::channel();
    conformance::run(async || Audited { inner: MemoryStore::default(), trail: trail.clone() })
        .await?;
    println!("The store passes the suite, and audited {} changes.", lines.try_iter().count());
    Ok(())
}

#[test]
fn it_conforms() -> Result<(), conformance::Failures> {
    main()
}
