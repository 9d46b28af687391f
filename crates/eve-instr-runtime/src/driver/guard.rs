//! Running an agent's own code, which may fail, hang or panic.

use std::{panic::AssertUnwindSafe, time::Duration};

use eve_instr_model::{BoxError, CancellationToken};
use futures_util::FutureExt;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("it was cancelled")]
    Cancelled,
    #[error("it did not finish within {0:?}; make it faster, or raise the limit")]
    TimedOut(Duration),
    #[error("it panicked")]
    Panicked,
    #[error(transparent)]
    Failed(BoxError),
}

/// Runs `code` until it ends, `limit` passes or the turn is cancelled. Dropping it is what stops it.
pub(super) async fn guarded<T>(
    code: impl Future<Output = Result<T, BoxError>>,
    limit: Duration,
    cancellation: &CancellationToken,
) -> Result<T, Failure> {
    let timed = tokio::time::timeout(limit, AssertUnwindSafe(code).catch_unwind());
    match cancellation.run_until_cancelled(timed).await {
        None => Err(Failure::Cancelled),
        Some(Err(_)) => Err(Failure::TimedOut(limit)),
        Some(Ok(Err(_))) => Err(Failure::Panicked),
        Some(Ok(Ok(result))) => result.map_err(Failure::Failed),
    }
}

/// An error and its causes, on one line.
pub(super) fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
