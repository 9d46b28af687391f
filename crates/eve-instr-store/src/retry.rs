//! Repeating a call while the store is unavailable.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::StoreError;

const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

/// Repeats the idempotent `call` while it is [`StoreError::Unavailable`], until `window` after `since`.
///
/// An unanswered attempt may have been written, which [`StoreError::Failed`] would deny. So a later
/// `Failed` is returned as `Unavailable`.
pub async fn retry_unavailable<T, Call>(
    since: Instant,
    window: Duration,
    mut call: impl FnMut() -> Call,
) -> Result<T, StoreError>
where
    Call: Future<Output = Result<T, StoreError>>,
{
    let mut is_uncertain = false;
    loop {
        match call().await {
            Err(StoreError::Unavailable(_)) if since.elapsed() < window => is_uncertain = true,
            Err(StoreError::Failed(cause)) if is_uncertain => {
                return Err(StoreError::Unavailable(cause));
            }
            result => return result,
        }
        let elapsed = since.elapsed();
        sleep((elapsed / 4).max(SHORTEST_PAUSE).min(window.saturating_sub(elapsed))).await;
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_failure_after_an_unanswered_attempt_stays_uncertain() {
        let outcome = async |errors: Vec<StoreError>| {
            let mut errors = errors.into_iter();
            let call = || ready(errors.next().map_or(Ok(()), Err));
            retry_unavailable(Instant::now(), Duration::from_secs(1), call).await
        };
        let silent = || StoreError::Unavailable("silent".into());
        let full = || StoreError::Failed("full".into());
        assert!(outcome(vec![silent(), silent()]).await.is_ok());
        assert!(matches!(outcome(vec![full()]).await, Err(StoreError::Failed(_))));
        let late = outcome(vec![silent(), full()]).await;
        assert!(matches!(late, Err(StoreError::Unavailable(cause)) if cause.to_string() == "full"));
    }
}
