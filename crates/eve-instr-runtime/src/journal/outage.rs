//! How long to wait for a store that does not answer.

use std::time::Duration;

use eve_instr_store::StoreError;
use tokio::time::{Instant, sleep};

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
