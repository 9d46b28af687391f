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
mod catalog;
mod documents;
mod ids;
mod locks;
mod reads;

use std::{fmt, sync::Arc, time::Duration};

use eve_instr_model::{BoxError, Timestamp};
use futures_util::future::BoxFuture;

use crate::{Commit, CommitKey, HistoryStore, Record, SessionKey, StoreError};

const CASE_LIMIT: Duration = Duration::from_secs(120);

type Store = Arc<dyn HistoryStore>;
type Outcome<T = ()> = Result<T, BoxError>;
type Case = fn(Store) -> BoxFuture<'static, Outcome>;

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
    reads::the_list_is_newest_first,
    reads::delete_removes_one_session_wholly,
    ids::tenants_are_apart,
    ids::ids_are_exact_text,
    locks::a_lock_keeps_out_only_its_own_session,
    locks::a_dropped_lock_frees_the_session,
    locks::a_waiter_that_gives_up_blocks_nobody,
    locks::racing_senders_each_get_a_turn,
];

/// For the methods that a store may leave out. Such a case is skipped if it meets one that is.
const OPTIONAL_CASES: &[(&str, Case)] = cases![
    catalog::shared_text_reads_back_and_outlasts_other_sessions,
    catalog::many_commits_are_appended_as_one,
    catalog::an_import_is_whole_or_absent,
    catalog::documents_are_imported_with_their_sessions,
    catalog::sessions_are_found_in_the_order_of_their_writes,
    catalog::sessions_are_found_by_standing_caller_and_age,
    catalog::an_unfiled_session_matches_until_it_is_filed,
    catalog::tenants_are_listed_and_searched_together,
    catalog::only_unchanged_sessions_are_deleted,
    documents::a_document_is_written_only_over_the_expected_version,
    documents::one_of_racing_document_writers_wins,
    documents::documents_are_listed_by_tenant,
];

/// Runs every case, each on an empty store that it gets from `new_store`. It needs a Tokio runtime
/// with timers. The cases for an optional method that the store leaves out are skipped.
///
/// # Errors
/// The cases that failed, panicked or hung.
pub async fn run<S: HistoryStore>(new_store: impl AsyncFnMut() -> S) -> Result<(), Failures> {
    run_cases(new_store, true).await
}

/// Like [`run`], for a store that is to offer every optional method.
///
/// # Errors
/// The cases that failed, panicked or hung, or met a method that is left out.
pub async fn run_all<S: HistoryStore>(new_store: impl AsyncFnMut() -> S) -> Result<(), Failures> {
    run_cases(new_store, false).await
}

async fn run_cases<S: HistoryStore>(
    mut new_store: impl AsyncFnMut() -> S,
    may_skip: bool,
) -> Result<(), Failures> {
    let mut failures = Vec::new();
    for (index, &(name, case)) in CASES.iter().chain(OPTIONAL_CASES).enumerate() {
        let is_optional = may_skip && index >= CASES.len();
        let store = Arc::new(new_store().await);
        let reason = match tokio::spawn(tokio::time::timeout(CASE_LIMIT, case(store))).await {
            Ok(Ok(Ok(()))) => continue,
            Ok(Ok(Err(error)))
                if is_optional
                    && matches!(error.downcast_ref(), Some(StoreError::Unsupported(_))) =>
            {
                continue;
            }
            Ok(Ok(Err(error))) => {
                let chain =
                    std::iter::successors(Some(&*error as &dyn std::error::Error), |error| {
                        error.source()
                    });
                chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
            }
            Ok(Err(_)) => format!("did not finish in {CASE_LIMIT:?}"),
            Err(panic) => panic.to_string(),
        };
        failures.push((name, reason));
    }
    if failures.is_empty() { Ok(()) } else { Err(Failures(failures)) }
}

/// The cases that a store failed. It prints one line for each, with the reason.
pub struct Failures(Vec<(&'static str, String)>);

impl Failures {
    /// Their names.
    pub fn cases(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| *name)
    }
}

impl fmt::Display for Failures {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cases = CASES.len() + OPTIONAL_CASES.len();
        write!(formatter, "the store failed {} of {cases} cases", self.0.len())?;
        self.0.iter().try_for_each(|(name, reason)| write!(formatter, "\n  {name}: {reason}"))
    }
}

/// The same as `Display`, since this is what `unwrap` and `main` print.
impl fmt::Debug for Failures {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for Failures {}

fn same<T: PartialEq + fmt::Debug>(what: &str, found: T, expected: T) -> Outcome {
    if found == expected {
        return Ok(());
    }
    Err(format!("{what} is {found:?}, and should be {expected:?}").into())
}

/// A session of no tenant.
fn session(name: &str) -> Outcome<SessionKey> {
    Ok(SessionKey { tenant: None, session: name.parse()? })
}

fn commit(entries: impl Into<Vec<u8>>) -> Commit {
    Commit {
        key: CommitKey::random(),
        at: Timestamp(1),
        entries: entries.into(),
        deliveries: Vec::new(),
        checkpoint: None,
    }
}

/// A commit that leaves `text` in the log, the checkpoint and the delivery index.
fn full_commit(text: &str) -> Outcome<Commit> {
    Ok(Commit { deliveries: vec![text.parse()?], checkpoint: Some(text.into()), ..commit(text) })
}

/// Appends at whatever revision the session has.
async fn push(store: &Store, key: &SessionKey, commit: Commit) -> Outcome<Record> {
    let revision = store.append(key, store.revision(key).await?, &commit).await?;
    Ok(Record { revision, entries: commit.entries })
}

async fn log(store: &Store, key: &SessionKey) -> Outcome<Vec<Record>> {
    Ok(store.read(key, 0..u64::MAX).await?)
}

async fn checkpoint_text(store: &Store, key: &SessionKey) -> Outcome<Option<String>> {
    Ok(store.checkpoint(key).await?.map(|found| String::from_utf8(found.state)).transpose()?)
}

/// Runs eight tasks at once.
async fn race<T, F>(task: impl Fn(usize) -> F) -> Outcome<Vec<T>>
where
    T: Send + 'static,
    F: Future<Output = Outcome<T>> + Send + 'static,
{
    let tasks = (0..8).map(|index| tokio::spawn(task(index)));
    futures_util::future::try_join_all(tasks).await?.into_iter().collect()
}
