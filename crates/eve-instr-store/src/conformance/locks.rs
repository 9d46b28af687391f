//! Turn locks, as one process sees them.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{CaseResult, Store, append, commit, delete, log, race, same, session};
use crate::{SessionKey, StoreError};

const BRIEFLY: Duration = Duration::from_millis(20);
/// Shorter than any sensible lease, so a store that frees a lock only by expiry fails the test.
const PATIENTLY: Duration = Duration::from_secs(5);

async fn is_busy(store: &Store, key: &SessionKey, wait: Duration) -> CaseResult<bool> {
    match store.lock(key, wait).await {
        Err(StoreError::Busy { session, .. }) if session == key.session => return Ok(true),
        outcome => outcome?.release().await,
    }
    Ok(false)
}

pub(super) async fn a_lock_keeps_out_only_its_own_session(store: Store) -> CaseResult {
    let (key, other) = (session("s")?, session("other")?);
    let lock = store.lock(&key, Duration::ZERO).await?;
    same("busy while locked", is_busy(&store, &key, BRIEFLY).await?, true)?;
    same("busy for another session", is_busy(&store, &other, Duration::ZERO).await?, false)?;
    delete(&store, &key).await?;
    same("busy after the holder's delete", is_busy(&store, &key, Duration::ZERO).await?, true)?;
    lock.release().await;
    same("busy after a release", is_busy(&store, &key, Duration::ZERO).await?, false)
}

pub(super) async fn a_dropped_lock_frees_the_session(store: Store) -> CaseResult {
    let key = session("s")?;
    drop(store.lock(&key, Duration::MAX).await?);
    same("busy after a drop", is_busy(&store, &key, PATIENTLY).await?, false)
}

pub(super) async fn a_waiter_that_gives_up_blocks_nobody(store: Store) -> CaseResult {
    let key = session("s")?;
    let lock = store.lock(&key, Duration::ZERO).await?;
    let waited = timeout(BRIEFLY, store.lock(&key, Duration::MAX)).await;
    same("still waiting while locked", waited.is_err(), true)?;
    lock.release().await;
    same("busy after the waiter left", is_busy(&store, &key, PATIENTLY).await?, false)
}

pub(super) async fn racing_senders_each_get_a_turn(store: Store) -> CaseResult {
    let key = session("s")?;
    let turns = race(|_| {
        let (store, key) = (store.clone(), key.clone());
        async move {
            let lock = store.lock(&key, PATIENTLY * 6).await?;
            let revision = store.revision(&key).await?;
            sleep(Duration::from_millis(2)).await;
            append(&store, &key, revision, &commit("turn")).await?;
            lock.release().await;
            Ok(())
        }
    });
    let turns = turns.await?.len();
    same("the number of commits", log(&store, &key).await?.len(), turns)
}
