//! Running an agent's own code, which may fail, hang or panic.

use std::{panic::AssertUnwindSafe, pin::pin, time::Duration};

use eve_instr_model::{BoxError, CancellationToken, Source};
use futures_util::FutureExt;
use tokio::time::timeout;

use crate::Error;

/// The time that a stopped tool has to clean up.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub(super) enum AgentCodeFailure {
    #[error("it was cancelled")]
    Cancelled,
    #[error("it did not finish within {0:?}; make it faster, or raise the limit")]
    TimedOut(Duration),
    #[error("it panicked")]
    Panicked,
    #[error(transparent)]
    Failed(BoxError),
}

impl AgentCodeFailure {
    pub(super) fn into_cause(self) -> BoxError {
        match self {
            Self::Failed(cause) => cause,
            other => other.into(),
        }
    }

    /// The error with which this failure of the definition `name` ends a turn.
    pub(super) fn into_error(self, name: Source) -> Error {
        match self {
            Self::Cancelled => Error::Cancelled,
            Self::TimedOut(limit) => Error::ResolverTimedOut { name, limit },
            other => Error::Resolver { name, cause: other.into_cause() },
        }
    }
}

/// Runs `code` until it ends, `limit` passes or the turn is cancelled. The code is stopped by
/// dropping its future.
pub(super) async fn guarded<T>(
    code: impl Future<Output = Result<T, BoxError>>,
    limit: Duration,
    cancellation: &CancellationToken,
) -> Result<T, AgentCodeFailure> {
    let timed = timeout(limit, AssertUnwindSafe(code).catch_unwind());
    match cancellation.run_until_cancelled(timed).await {
        None => Err(AgentCodeFailure::Cancelled),
        Some(Err(_)) => Err(AgentCodeFailure::TimedOut(limit)),
        Some(Ok(Err(_))) => Err(AgentCodeFailure::Panicked),
        Some(Ok(Ok(result))) => result.map_err(AgentCodeFailure::Failed),
    }
}

/// Like [`guarded`], but first cancels the token `own` and gives the code time to clean up. A result
/// that comes in that time is discarded.
pub(super) async fn guarded_with_grace<T>(
    code: impl Future<Output = Result<T, BoxError>>,
    limit: Duration,
    own: &CancellationToken,
) -> Result<T, AgentCodeFailure> {
    if own.is_cancelled() {
        return Err(AgentCodeFailure::Cancelled);
    }
    let mut code = pin!(code);
    let result = guarded(code.as_mut(), limit, own).await;
    if matches!(result, Err(AgentCodeFailure::Cancelled | AgentCodeFailure::TimedOut(_))) {
        own.cancel();
        drop(timeout(GRACE, AssertUnwindSafe(code).catch_unwind()).await);
    }
    result
}
