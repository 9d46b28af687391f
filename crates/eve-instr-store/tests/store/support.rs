//! Short ways to say what most tests say.

use eve_instr_model::Timestamp;
use eve_instr_store::{
    Append, Commit, Deletion, HistoryStore, IndexQuery, ListedSession, Revision, SessionKey,
    StoreError, Tenants,
};

pub(crate) fn key(name: &str) -> SessionKey {
    SessionKey { tenant: None, session: name.parse().unwrap() }
}

pub(crate) fn commit(text: &str) -> Commit {
    Commit::new(Timestamp(1_800_000_000_000), text)
}

pub(crate) async fn push(
    store: &dyn HistoryStore,
    key: &SessionKey,
    text: &str,
) -> Result<Revision, StoreError> {
    let append = Append::new(key, store.revision(key).await?, commit(text));
    let revision = append.revision();
    store.append(append.into()).await.map(|()| revision)
}

pub(crate) async fn delete(store: &dyn HistoryStore, key: &SessionKey) -> Result<(), StoreError> {
    let deletion = Deletion::Session(key.clone(), store.revision(key).await?);
    assert_eq!(store.delete(&[deletion]).await?, [true]);
    Ok(())
}

pub(crate) async fn list(store: &dyn HistoryStore) -> Vec<ListedSession> {
    store.find(&IndexQuery::latest(Tenants::One(None), usize::MAX)).await.unwrap()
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
