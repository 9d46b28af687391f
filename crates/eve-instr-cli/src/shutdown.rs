//! Stopping on SIGTERM: no new turn starts, and running turns get some time to finish.

use std::time::Duration;

use eve_instr_model::CancellationToken;

use crate::ui::say;

/// The state of a shutdown after SIGTERM. Any number of turns can wait on this state.
#[derive(Clone, Default)]
pub(crate) struct Shutdown {
    requested: CancellationToken,
    overdue: CancellationToken,
}

impl Shutdown {
    /// Starts handling SIGTERM. The signal no longer kills the process, so every long wait must go
    /// through this type.
    pub(crate) fn listen(timeout: Duration) -> Self {
        let shutdown = Self::default();
        let (signal, Self { requested, overdue }) = (sigterm(), shutdown.clone());
        tokio::spawn(async move {
            signal.await;
            requested.cancel();
            tokio::time::sleep(timeout).await;
            say!(
                Warning,
                "cancelling what still runs {timeout:?} after SIGTERM; --shutdown-timeout sets that time"
            );
            overdue.cancel();
        });
        shutdown
    }

    /// The result of `wait`, or `None` as soon as SIGTERM has come.
    pub(crate) async fn unless_requested<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        self.requested.run_until_cancelled(wait).await
    }

    /// Whether the shutdown timeout has expired, so that running work must stop.
    pub(crate) fn is_overdue(&self) -> bool {
        self.overdue.is_cancelled()
    }

    /// Resolves on Ctrl-C or SIGTERM, for work that needs no grace period.
    pub(crate) async fn any_signal(&self) {
        self.unless_requested(self.interruption()).await;
    }

    /// Resolves when running work must be cancelled: on Ctrl-C, or when the shutdown timeout expires.
    pub(crate) async fn interruption(&self) {
        tokio::select! {
            Ok(()) = tokio::signal::ctrl_c() => {}
            () = self.overdue.cancelled() => {}
        }
    }
}

/// Installs the handler at once, and resolves on the first SIGTERM.
fn sigterm() -> impl Future<Output = ()> {
    #[cfg(unix)]
    let signals = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate());
    async move {
        #[cfg(unix)]
        if let Ok(mut signals) = signals
            && signals.recv().await.is_some()
        {
            return;
        }
        std::future::pending().await
    }
}
