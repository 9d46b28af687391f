//! How long to wait for a store that does not answer.

use std::time::Duration;

use eve_instr_store::{SessionLock, StoreError};
use tokio::time::{Instant, sleep};

use crate::Error;

/// No attempt starts later than this after the first. The time inside the store counts, so one
/// that has already waited for its database is not asked to wait again.
const PATIENCE: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(50);

/// Repeats a store call whose answer was lost.
pub(crate) async fn retrying<T, Call>(call: impl Fn() -> Call) -> Result<T, StoreError>
where
    Call: Future<Output = Result<T, StoreError>>,
{
    let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
    loop {
        match call().await {
            Err(StoreError::Unavailable(_)) if started.elapsed() + pause < PATIENCE => {
                tracing::warn!("the store did not answer, and will be asked again");
            }
            result => return result,
        }
        sleep(pause).await;
        pause *= 2;
    }
}

/// Frees the session before `result` is handed on, since the program may then exit. A store that
/// is away is not waited for a second time: the lock is dropped, and frees itself.
pub(crate) async fn unlock<T>(lock: SessionLock, result: Result<T, Error>) -> Result<T, Error> {
    if !matches!(result, Err(Error::Store(StoreError::Unavailable(_)))) {
        lock.release().await;
    }
    result
}
