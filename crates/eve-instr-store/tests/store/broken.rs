//! The conformance suite passes a sound store, and catches each of many broken ones.

use std::{cmp::Reverse, ops::Range, sync::Arc, time::Duration};

use eve_instr_model::DeliveryId;
use eve_instr_store::{
    Append, Checkpoint, Deletion, DocumentStore, HistoryStore, ImportItem, ImportItems, IndexQuery,
    ListedSession, ListedTenant, MemoryStore, Record, Revision, SessionKey, SessionLock,
    SessionSummary, StoreError, Write, async_trait, conformance,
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
    HidesUnindexedSessions,
    PrunesWhatHasChanged,
    DropsIndexUpdates,
    DropsTheIndexOfCommits,
    DropsImportedDocuments,
    DropsDocumentsInSilence,
    EncryptsAllButImports,
    EncryptsDocumentsAndReadsThemRaw,
    /// No fault: a sound wrapper that encrypts commits.
    NoneButItEncrypts,
}

/// Stands in for a cipher, and is its own inverse.
fn scramble(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte ^= 0x55);
}

fn scramble_commits(append: &mut Append) {
    for commit in &mut append.commits {
        scramble(&mut commit.entries);
    }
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

    fn encrypts(&self) -> bool {
        matches!(self.0, Fault::NoneButItEncrypts | Fault::EncryptsAllButImports)
    }

    async fn spoil(&self, append: &mut Append) -> Result<(), StoreError> {
        append.session = self.key(&append.session);
        let Append { session, expected, commits, index } = append;
        let (current, commit) = (self.1.revision(session).await?, &mut commits[0]);
        match self.0 {
            Fault::LastWriterWins => *expected = current,
            Fault::ComparesOnlyNumbers if expected.number == current.number => *expected = current,
            Fault::ChecksThenWrites if *expected == current => {
                tokio::task::yield_now().await;
                *expected = self.1.revision(session).await?;
            }
            Fault::RefusesRetries if *expected != current => {
                return Err(StoreError::Conflict { session: session.session.clone() });
            }
            Fault::HandsItsConnectionToTheNextInLine => {
                static CONNECTION: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
                let _held = CONNECTION.lock().await;
                tokio::task::yield_now().await;
            }
            Fault::CutsLargeCommits => commit.entries.truncate(16 << 20),
            Fault::IndexesOneDelivery => commit.deliveries.truncate(1),
            Fault::DropsCheckpoints => commit.checkpoint = None,
            Fault::DropsSharedText => {
                commit.entries.drain(commit.shared_in_entries.pop().unwrap_or_default());
            }
            Fault::DropsTheIndexOfCommits => *index = None,
            _ => {}
        }
        Ok(())
    }
}

#[async_trait]
impl HistoryStore for Broken {
    async fn append(&self, mut write: Write) -> Result<(), StoreError> {
        match (self.0, &mut write) {
            (_, Write::Commits(append)) => self.spoil(Arc::make_mut(append)).await?,
            (Fault::DropsIndexUpdates, Write::Index(_))
            | (Fault::DropsDocumentsInSilence, Write::Document { .. }) => return Ok(()),
            (Fault::OverwritesDocuments, Write::Document { key, expected, .. }) => {
                *expected = self.1.get(key).await?.map(|stored| stored.version);
            }
            (Fault::ImportsOneByOne, Write::Import(items)) => {
                for item in items {
                    self.1.append(Write::Import(ImportItems::new([item]))).await?;
                }
            }
            (Fault::DropsImportedDocuments, Write::Import(items)) => {
                let kept = items.filter(|item| !matches!(item, Ok(ImportItem::Document(..))));
                *items = ImportItems::new(kept.collect::<Vec<_>>());
            }
            (Fault::EncryptsAllButImports, Write::Import(_)) => return self.1.append(write).await,
            _ => {}
        }
        if self.encrypts() {
            write = write.map(scramble_commits, |_, _| {});
        } else if self.0 == Fault::EncryptsDocumentsAndReadsThemRaw {
            write = write.map(|_| {}, |_, document| scramble(&mut document.content));
        }
        self.1.append(write).await
    }

    async fn delete(&self, deletions: &[Deletion]) -> Result<Vec<bool>, StoreError> {
        let mut deletions = deletions.to_vec();
        for deletion in &mut deletions {
            if let Deletion::Session(key, revision) = deletion {
                *key = self.key(key);
                if self.0 == Fault::PrunesWhatHasChanged {
                    *revision = self.1.revision(key).await?;
                }
            }
        }
        match self.0 {
            Fault::OnlyClaimsToDelete => Ok(vec![true; deletions.len()]),
            _ => self.1.delete(&deletions).await,
        }
    }

    async fn revision(&self, key: &SessionKey) -> Result<Revision, StoreError> {
        self.1.revision(&self.key(key)).await
    }

    async fn read(&self, key: &SessionKey, numbers: Range<u64>) -> Result<Vec<Record>, StoreError> {
        let end = numbers.end.saturating_add((self.0 == Fault::IncludesTheRangeEnd).into());
        let mut records = self.1.read(&self.key(key), numbers.start..end).await?;
        if self.encrypts() {
            records.iter_mut().for_each(|record| scramble(&mut record.entries));
        }
        Ok(records)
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

    async fn summary(&self, key: &SessionKey) -> Result<Option<SessionSummary>, StoreError> {
        self.1.summary(&self.key(key)).await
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

    fn documents(&self) -> Option<&dyn DocumentStore> {
        self.1.documents().filter(|_| self.0 != Fault::DropsDocumentsInSilence)
    }

    async fn find(&self, query: &IndexQuery) -> Result<Vec<ListedSession>, StoreError> {
        let mut found = self.1.find(query).await?;
        match self.0 {
            Fault::OrdersByTheClock => found.sort_by_key(|listed| Reverse(listed.updated)),
            Fault::HidesUnindexedSessions if query.caller.is_some() => {
                found.retain(|listed| listed.entry.is_some())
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
}

#[tokio::test]
async fn the_memory_store_conforms() {
    conformance::run(async || MemoryStore::default()).await.unwrap();
}

#[tokio::test]
async fn a_wrapper_that_maps_every_write_conforms() {
    conformance::run(async || Broken(Fault::NoneButItEncrypts, MemoryStore::default()))
        .await
        .unwrap();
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
        (Fault::HidesUnindexedSessions, "an_unindexed_session_matches_until_it_is_indexed"),
        (Fault::PrunesWhatHasChanged, "only_unchanged_sessions_are_deleted"),
        (Fault::DropsIndexUpdates, "an_unindexed_session_matches_until_it_is_indexed"),
        (Fault::DropsTheIndexOfCommits, "sessions_are_found_by_status_caller_and_age"),
        (Fault::DropsImportedDocuments, "documents_are_imported_with_their_sessions"),
        (Fault::DropsDocumentsInSilence, "a_store_without_documents_refuses_them"),
        (Fault::EncryptsAllButImports, "an_import_is_whole_or_absent"),
        (Fault::EncryptsDocumentsAndReadsThemRaw, "documents_are_listed_by_tenant"),
    ];
    for (fault, case) in faults {
        let outcome = conformance::run(async || Broken(fault, MemoryStore::default())).await;
        let failures = outcome.err().unwrap_or_else(|| panic!("{fault:?} went unnoticed"));
        assert!(failures.cases().any(|failed| failed == case), "{fault:?}: {failures}");
    }
}
