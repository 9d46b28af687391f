//! The tests that any [`HistoryStore`] must pass.
//!
//! ```
//! use eve_instr_store::{MemoryStore, conformance};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), conformance::Failures> {
//! conformance::run(async || MemoryStore::default()).await?;
//! # Ok(())
//! # }
//! ```

mod appends;
mod batches;
mod documents;
mod ids;
mod index;
mod locks;
mod reads;

use std::{fmt, sync::Arc, time::Duration};

use eve_instr_model::{BoxError, SessionId, TenantId, Timestamp, describe_error};
use futures_util::future::BoxFuture;

use crate::{
    Append, Commit, Deletion, HistoryStore, IndexQuery, Record, Revision, SessionKey, StoreError,
    Tenants,
};

const CASE_LIMIT: Duration = Duration::from_secs(120);

type Store = Arc<dyn HistoryStore>;
type CaseResult<T = ()> = Result<T, BoxError>;
type Case = fn(Store) -> BoxFuture<'static, CaseResult>;

macro_rules! cases {
    ($($module:ident::$case:ident,)*) => {
        &[$((stringify!($case), |store| Box::pin($module::$case(store))),)*]
    };
}

const CASES: &[(&str, Case)] = cases![
    appends::commits_are_numbered_from_one,
    appends::a_conflict_writes_nothing,
    appends::a_retry_takes_effect_once,
    appends::one_of_racing_writers_wins,
    appends::racing_retries_all_succeed,
    appends::a_recreated_session_refuses_old_writers,
    appends::any_bytes_and_large_commits_are_kept,
    appends::a_caller_that_stops_polling_blocks_nobody,
    reads::ranges_are_half_open,
    reads::the_latest_checkpoint_is_kept,
    reads::deliveries_lead_to_their_latest_commit,
    reads::a_summary_has_the_first_and_the_last_time,
    reads::delete_removes_one_session_wholly,
    ids::tenants_are_apart,
    ids::ids_are_exact_text,
    locks::a_lock_keeps_out_only_its_own_session,
    locks::a_dropped_lock_frees_the_session,
    locks::a_waiter_that_gives_up_blocks_nobody,
    locks::racing_senders_each_get_a_turn,
    batches::shared_text_reads_back_and_outlasts_other_sessions,
    batches::many_commits_are_appended_as_one,
    batches::an_import_is_whole_or_absent,
    batches::only_unchanged_sessions_are_deleted,
    index::sessions_are_found_in_the_order_of_their_writes,
    index::sessions_are_found_by_status_caller_and_age,
    index::an_unindexed_session_matches_until_it_is_indexed,
    index::an_unindexed_session_keeps_its_title_and_callers,
    index::an_index_update_needs_the_whole_revision,
    index::tenants_are_listed_and_searched_together,
];

const DOCUMENT_CASES: &[(&str, Case)] = cases![
    documents::documents_are_imported_with_their_sessions,
    documents::a_document_is_written_only_over_the_expected_version,
    documents::one_of_racing_document_writers_wins,
    documents::documents_are_listed_by_tenant,
];

/// A store without document support must reject a document write, not silently discard it.
const NO_DOCUMENT_CASES: &[(&str, Case)] =
    cases![documents::a_store_without_documents_refuses_them,];

/// Runs every case, each on an empty store from `new_store`. Needs a Tokio runtime with timers.
///
/// # Errors
/// The cases that failed, panicked or hung.
pub async fn run<S: HistoryStore>(mut new_store: impl AsyncFnMut() -> S) -> Result<(), Failures> {
    let has_documents = new_store().await.documents().is_some();
    let mut failures = Vec::new();
    for &(name, case) in
        CASES.iter().chain(if has_documents { DOCUMENT_CASES } else { NO_DOCUMENT_CASES })
    {
        let store = Arc::new(new_store().await);
        let reason = match tokio::spawn(tokio::time::timeout(CASE_LIMIT, case(store))).await {
            Ok(Ok(Ok(()))) => continue,
            Ok(Ok(Err(error))) => describe_error(&*error),
            Ok(Err(_)) => format!("did not finish in {CASE_LIMIT:?}"),
            Err(panic) => panic.to_string(),
        };
        failures.push((name, reason));
    }
    if failures.is_empty() { Ok(()) } else { Err(Failures(failures)) }
}

/// The cases that a store failed. Displays as one line per case, with the reason.
pub struct Failures(Vec<(&'static str, String)>);

impl Failures {
    /// The names of the failed cases.
    pub fn cases(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| *name)
    }
}

impl fmt::Display for Failures {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the store failed these cases:")?;
        self.0.iter().try_for_each(|(name, reason)| write!(formatter, "\n  {name}: {reason}"))
    }
}

/// The same as `Display`, since `unwrap` and `main` print an error with `Debug`.
impl fmt::Debug for Failures {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for Failures {}

fn same<T: PartialEq + fmt::Debug>(what: &str, found: T, expected: T) -> CaseResult {
    if found == expected {
        return Ok(());
    }
    Err(format!("{what} is {found:?}, and should be {expected:?}").into())
}

fn session(name: &str) -> CaseResult<SessionKey> {
    Ok(SessionKey { tenant: None, session: name.parse()? })
}

fn commit(entries: impl Into<Vec<u8>>) -> Commit {
    Commit::new(Timestamp(1), entries)
}

/// A commit that leaves `text` in the log, the checkpoint and the delivery index.
fn full_commit(text: &str) -> CaseResult<Commit> {
    Ok(Commit { deliveries: vec![text.parse()?], checkpoint: Some(text.into()), ..commit(text) })
}

/// Appends one commit, and returns the new revision.
async fn append(
    store: &Store,
    key: &SessionKey,
    expected: Revision,
    commit: &Commit,
) -> Result<Revision, StoreError> {
    let append = Append::new(key, expected, commit.clone());
    let revision = append.revision();
    store.append(append.into()).await.map(|()| revision)
}

/// Appends at the session's current revision.
async fn push(store: &Store, key: &SessionKey, commit: Commit) -> CaseResult<Record> {
    let revision = append(store, key, store.revision(key).await?, &commit).await?;
    Ok(Record { revision, entries: commit.entries })
}

/// Deletes the session at its current revision.
async fn delete(store: &Store, key: &SessionKey) -> CaseResult {
    let deletion = Deletion::Session(key.clone(), store.revision(key).await?);
    same("the answer to a deletion", store.delete(&[deletion]).await?, vec![true])
}

/// The ids of all of a tenant's sessions.
async fn list(store: &Store, tenant: Option<TenantId>) -> CaseResult<Vec<SessionId>> {
    let found = store.find(&IndexQuery::latest(Tenants::One(tenant), usize::MAX)).await?;
    Ok(found.into_iter().map(|listed| listed.session).collect())
}

async fn log(store: &Store, key: &SessionKey) -> CaseResult<Vec<Record>> {
    Ok(store.read(key, 0..u64::MAX).await?)
}

async fn checkpoint_text(store: &Store, key: &SessionKey) -> CaseResult<Option<String>> {
    Ok(store.checkpoint(key).await?.map(|found| String::from_utf8(found.state)).transpose()?)
}

/// Runs eight tasks at once.
async fn race<T, F>(task: impl Fn(usize) -> F) -> CaseResult<Vec<T>>
where
    T: Send + 'static,
    F: Future<Output = CaseResult<T>> + Send + 'static,
{
    let tasks = (0..8).map(|index| tokio::spawn(task(index)));
    futures_util::future::try_join_all(tasks).await?.into_iter().collect()
}
