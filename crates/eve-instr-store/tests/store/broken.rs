//! The conformance suite passes a sound store, and catches each of many broken ones.

use std::{cmp::Reverse, ops::Range, sync::Arc, time::Duration};

use eve_instr_model::{DeliveryId, TenantId};
use eve_instr_store::{
    Additions, Append, Catalog, CatalogQuery, Checkpoint, Commit, CommitKey, Document, DocumentKey,
    Filing, HistoryStore, Listed, ListedTenant, MemoryStore, Record, Revision, SessionKey,
    SessionLock, SessionSummary, StoreError, async_trait, conformance,
};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    LastWriterWins,
    ChecksThenWrites,
    ComparesOnlyNumbers,
    RefusesRetries,
    CutsLargeCommits,
    IndexesOneDelivery,
    DropsCheckpoints,
    IncludesTheRangeEnd,
    ListsOldestFirst,
    OnlyClaimsToDelete,
    JoinsTenantAndSession,
    FoldsCase,
    StopsAtNul,
    HandsItsConnectionToTheNextInLine,
    NeverLocks,
    LeaksDroppedLocks,
    OverwritesDocuments,
    DropsSharedText,
    ImportsOneByOne,
    OrdersByTheClock,
    HidesUnfiledSessions,
    PrunesWhatHasChanged,
}

struct Broken(Fault, MemoryStore);

impl Broken {
    fn key(&self, key: &SessionKey) -> SessionKey {
        let (tenant, name) = (key.tenant.clone(), key.session.as_str());
        let (tenant, name) = match (self.0, tenant) {
            (Fault::JoinsTenantAndSession, Some(tenant)) => (None, format!("{tenant}/{name}")),
            (Fault::FoldsCase, tenant) => (tenant, name.to_lowercase()),
            (Fault::StopsAtNul, tenant) => (tenant, name.split('\0').take(1).collect()),
            (_, tenant) => (tenant, name.to_owned()),
        };
        SessionKey { tenant, session: name.parse().unwrap_or_else(|_| key.session.clone()) }
    }
}

#[async_trait]
impl HistoryStore for Broken {
    async fn append(
        &self,
        key: &SessionKey,
        mut expected: Revision,
        commit: &Commit,
    ) -> Result<Revision, StoreError> {
        let (key, mut commit) = (self.key(key), commit.clone());
        let current = self.1.revision(&key).await?;
        match self.0 {
            Fault::LastWriterWins => expected = current,
            Fault::ComparesOnlyNumbers if expected.number == current.number => expected = current,
            Fault::ChecksThenWrites if expected == current => {
                tokio::task::yield_now().await;
                expected = self.1.revision(&key).await?;
            }
            Fault::RefusesRetries if expected != current => {
                return Err(StoreError::Conflict { session: key.session });
            }
            Fault::HandsItsConnectionToTheNextInLine => {
                static CONNECTION: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
                let _held = CONNECTION.lock().await;
                tokio::task::yield_now().await;
            }
            Fault::CutsLargeCommits => commit.entries.truncate(16 << 20),
            Fault::IndexesOneDelivery => commit.deliveries.truncate(1),
            Fault::DropsCheckpoints => commit.checkpoint = None,
            _ => {}
        }
        self.1.append(&key, expected, &commit).await
    }

    async fn revision(&self, key: &SessionKey) -> Result<Revision, StoreError> {
        self.1.revision(&self.key(key)).await
    }

    async fn read(&self, key: &SessionKey, numbers: Range<u64>) -> Result<Vec<Record>, StoreError> {
        let end = numbers.end.saturating_add((self.0 == Fault::IncludesTheRangeEnd).into());
        self.1.read(&self.key(key), numbers.start..end).await
    }

    async fn checkpoint(&self, key: &SessionKey) -> Result<Option<Checkpoint>, StoreError> {
        self.1.checkpoint(&self.key(key)).await
    }

    async fn find_delivery(
        &self,
        key: &SessionKey,
        delivery: &DeliveryId,
    ) -> Result<Option<u64>, StoreError> {
        self.1.find_delivery(&self.key(key), delivery).await
    }

    async fn list(&self, tenant: Option<&TenantId>) -> Result<Vec<SessionSummary>, StoreError> {
        let mut list = self.1.list(tenant).await?;
        if self.0 == Fault::ListsOldestFirst {
            list.reverse();
        }
        Ok(list)
    }

    async fn delete(&self, key: &SessionKey) -> Result<bool, StoreError> {
        Ok(self.0 == Fault::OnlyClaimsToDelete || self.1.delete(&self.key(key)).await?)
    }

    async fn lock(&self, key: &SessionKey, wait: Duration) -> Result<SessionLock, StoreError> {
        if self.0 == Fault::NeverLocks {
            return Ok(SessionLock::new(()));
        }
        let lock = self.1.lock(&self.key(key), wait).await?;
        if self.0 != Fault::LeaksDroppedLocks {
            return Ok(lock);
        }
        let kept = std::mem::ManuallyDrop::new(lock);
        Ok(SessionLock::with_release(kept, |kept| {
            std::mem::ManuallyDrop::into_inner(kept).release()
        }))
    }

    fn catalog(&self) -> Option<&dyn Catalog> {
        Some(self)
    }

    async fn put_document(
        &self,
        key: &DocumentKey,
        mut expected: Option<CommitKey>,
        document: &Document,
    ) -> Result<bool, StoreError> {
        if self.0 == Fault::OverwritesDocuments {
            expected = self.1.document(key).await?.map(|stored| stored.version);
        }
        self.1.put_document(key, expected, document).await
    }
}

#[async_trait]
impl Catalog for Broken {
    async fn append_filed(&self, mut append: Arc<Append>) -> Result<Revision, StoreError> {
        if self.0 == Fault::DropsSharedText {
            for sharing in &mut Arc::make_mut(&mut append).commits {
                sharing.commit.entries.drain(sharing.in_entries.pop().unwrap_or_default());
            }
        }
        self.1.append_filed(append).await
    }

    async fn import(&self, appends: Additions) -> Result<(), StoreError> {
        if self.0 != Fault::ImportsOneByOne {
            return self.1.import(appends).await;
        }
        for append in appends {
            self.1.import(Box::new([append].into_iter())).await?;
        }
        Ok(())
    }

    async fn find(&self, query: &CatalogQuery) -> Result<Vec<Listed>, StoreError> {
        let mut found = self.1.find(query).await?;
        match self.0 {
            Fault::OrdersByTheClock => found.sort_by_key(|listed| Reverse(listed.updated)),
            Fault::HidesUnfiledSessions if query.caller.is_some() => {
                found.retain(|listed| listed.heading.is_some())
            }
            _ => {}
        }
        Ok(found)
    }

    async fn tenants(
        &self,
        after: Option<&ListedTenant>,
        limit: usize,
    ) -> Result<Vec<ListedTenant>, StoreError> {
        self.1.tenants(after, limit).await
    }

    async fn file(&self, filings: &[(Listed, Filing)]) -> Result<(), StoreError> {
        self.1.file(filings).await
    }

    async fn delete_listed(&self, sessions: &[Listed]) -> Result<Vec<bool>, StoreError> {
        if self.0 == Fault::PrunesWhatHasChanged {
            for key in sessions.iter().filter_map(Listed::key) {
                self.1.delete(&key).await?;
            }
        }
        self.1.delete_listed(sessions).await
    }
}

#[tokio::test]
async fn the_memory_store_conforms() {
    conformance::run_all(async || MemoryStore::default()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn each_fault_fails_the_case_that_is_about_it() {
    let faults = [
        (Fault::LastWriterWins, "a_conflict_writes_nothing"),
        (Fault::ChecksThenWrites, "one_of_racing_writers_wins"),
        (Fault::ComparesOnlyNumbers, "a_recreated_session_refuses_old_writers"),
        (Fault::RefusesRetries, "a_retry_takes_effect_once"),
        (Fault::CutsLargeCommits, "any_bytes_and_large_commits_are_kept"),
        (Fault::IndexesOneDelivery, "deliveries_lead_to_their_latest_commit"),
        (Fault::DropsCheckpoints, "the_latest_checkpoint_is_kept"),
        (Fault::IncludesTheRangeEnd, "ranges_are_half_open"),
        (Fault::ListsOldestFirst, "the_list_is_newest_first"),
        (Fault::OnlyClaimsToDelete, "delete_removes_one_session_wholly"),
        (Fault::JoinsTenantAndSession, "tenants_are_apart"),
        (Fault::FoldsCase, "ids_are_exact_text"),
        (Fault::StopsAtNul, "ids_are_exact_text"),
        (Fault::HandsItsConnectionToTheNextInLine, "a_caller_that_stops_polling_blocks_nobody"),
        (Fault::NeverLocks, "racing_senders_each_get_a_turn"),
        (Fault::LeaksDroppedLocks, "a_dropped_lock_frees_the_session"),
        (Fault::OverwritesDocuments, "a_document_is_written_only_over_the_expected_version"),
        (Fault::DropsSharedText, "shared_text_reads_back_and_outlasts_other_sessions"),
        (Fault::ImportsOneByOne, "an_import_is_whole_or_absent"),
        (Fault::OrdersByTheClock, "sessions_are_found_in_the_order_of_their_writes"),
        (Fault::HidesUnfiledSessions, "an_unfiled_session_matches_until_it_is_filed"),
        (Fault::PrunesWhatHasChanged, "only_unchanged_sessions_are_deleted"),
    ];
    for (fault, case) in faults {
        let outcome = conformance::run(async || Broken(fault, MemoryStore::default())).await;
        let failures = outcome.err().unwrap_or_else(|| panic!("{fault:?} went unnoticed"));
        assert!(failures.cases().any(|failed| failed == case), "{fault:?}: {failures}");
    }
}
