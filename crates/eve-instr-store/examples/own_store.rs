//! A backend of your own, under the conformance suite.
//!
//! This one keeps whole commits and works out every answer from them. It takes the default lock,
//! which holds within one process.
//!
//! Run it with `cargo run --example own_store --features conformance`.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range};

use eve_instr_model::{DeliveryId, TenantId};
use eve_instr_store::{
    Checkpoint, Commit, HistoryStore, Record, Revision, SessionKey, SessionSummary, StoreError,
    async_trait, conformance,
};
use tokio::sync::Mutex;

type Log = Vec<(Revision, Commit)>;

#[derive(Default)]
struct LogStore(Mutex<BTreeMap<SessionKey, Log>>);

impl LogStore {
    async fn with_log<T>(&self, key: &SessionKey, look: impl FnOnce(&Log) -> T) -> T {
        look(self.0.lock().await.get(key).unwrap_or(&Log::new()))
    }
}

fn head(log: &Log) -> Revision {
    log.last().map_or(Revision::NONE, |(revision, _)| *revision)
}

#[async_trait]
impl HistoryStore for LogStore {
    async fn append(
        &self,
        key: &SessionKey,
        expected: Revision,
        commit: &Commit,
    ) -> Result<Revision, StoreError> {
        let next = Revision { number: expected.number.saturating_add(1), key: commit.key };
        // The check and the write are one step. In a database, that is a transaction.
        let mut logs = self.0.lock().await;
        if logs.get(key).map_or(Revision::NONE, head) == expected {
            logs.entry(key.clone()).or_default().push((next, commit.clone()));
            return Ok(next);
        }
        let is_retry = logs.get(key).into_iter().flatten().any(|(revision, _)| *revision == next);
        is_retry.then_some(next).ok_or(StoreError::Conflict { session: key.session.clone() })
    }

    async fn revision(&self, key: &SessionKey) -> Result<Revision, StoreError> {
        Ok(self.with_log(key, head).await)
    }

    async fn read(&self, key: &SessionKey, numbers: Range<u64>) -> Result<Vec<Record>, StoreError> {
        let records = self.with_log(key, |log| {
            log.iter()
                .filter(|(revision, _)| numbers.contains(&revision.number))
                .map(|(revision, commit)| Record {
                    revision: *revision,
                    entries: commit.entries.clone(),
                })
                .collect()
        });
        Ok(records.await)
    }

    async fn checkpoint(&self, key: &SessionKey) -> Result<Option<Checkpoint>, StoreError> {
        let latest = self.with_log(key, |log| {
            log.iter().rev().find_map(|(revision, commit)| {
                Some(Checkpoint { revision: *revision, state: commit.checkpoint.clone()? })
            })
        });
        Ok(latest.await)
    }

    async fn find_delivery(
        &self,
        key: &SessionKey,
        delivery: &DeliveryId,
    ) -> Result<Option<u64>, StoreError> {
        let latest = self.with_log(key, |log| {
            let (revision, _) =
                log.iter().rfind(|(_, commit)| commit.deliveries.contains(delivery))?;
            Some(revision.number)
        });
        Ok(latest.await)
    }

    async fn list(&self, tenant: Option<&TenantId>) -> Result<Vec<SessionSummary>, StoreError> {
        let logs = self.0.lock().await;
        let own = logs.iter().filter(|(key, _)| key.tenant.as_ref() == tenant);
        let mut list: Vec<_> = own
            .filter_map(|(key, log)| {
                let (created, updated) = (log.first()?.1.at, log.last()?.1.at);
                Some(SessionSummary { session: key.session.clone(), created, updated })
            })
            .collect();
        list.sort_by_key(|line| Reverse(line.updated));
        Ok(list)
    }

    async fn delete(&self, key: &SessionKey) -> Result<bool, StoreError> {
        Ok(self.0.lock().await.remove(key).is_some())
    }
}

#[tokio::main]
async fn main() -> Result<(), conformance::Failures> {
    conformance::run(async || LogStore::default()).await?;
    println!("LogStore passes the conformance suite");
    Ok(())
}

#[test]
fn it_conforms() -> Result<(), conformance::Failures> {
    main()
}
