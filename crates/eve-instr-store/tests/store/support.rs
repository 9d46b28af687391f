//! Short ways to say what most tests say.

use eve_instr_model::Timestamp;
use eve_instr_store::{Commit, CommitKey, HistoryStore, Revision, SessionKey, StoreError};

pub(crate) fn key(name: &str) -> SessionKey {
    SessionKey { tenant: None, session: name.parse().unwrap() }
}

pub(crate) fn commit(text: &str) -> Commit {
    Commit {
        key: CommitKey::random(),
        at: Timestamp(1_800_000_000_000),
        entries: text.into(),
        deliveries: vec![],
        checkpoint: None,
    }
}

pub(crate) async fn push(
    store: &dyn HistoryStore,
    key: &SessionKey,
    text: &str,
) -> Result<Revision, StoreError> {
    store.append(key, store.revision(key).await?, &commit(text)).await
}

pub(crate) async fn texts(store: &dyn HistoryStore, key: &SessionKey) -> Vec<String> {
    let records = store.read(key, 0..u64::MAX).await.unwrap();
    records.into_iter().map(|record| String::from_utf8(record.entries).unwrap()).collect()
}

#[track_caller]
pub(crate) fn assert_refused(outcome: Result<impl std::fmt::Debug, StoreError>, expected: &str) {
    let error = outcome.expect_err(expected);
    let refused = matches!(error, StoreError::Failed(_));
    assert!(refused && error.to_string().contains(expected), "wanted {expected:?}, got {error:?}");
}
