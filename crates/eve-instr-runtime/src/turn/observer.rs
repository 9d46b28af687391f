//! The link to a turn's caller, which receives events and usage and can cancel the turn.

use std::sync::Arc;

use eve_instr_model::{CancellationToken, ModelProfile, Usage, journal::Entry};
use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;
use tracing::Span;

use super::spans;
use crate::{CallUsage, Error, Session, TurnEvent, Warning, rules::folds::usage_in};

#[derive(Clone)]
pub(crate) struct TurnObserver {
    pub(crate) events: Option<UnboundedSender<TurnEvent>>,
    pub(crate) cancellation: CancellationToken,
    /// The sum over this request's model calls.
    pub(crate) usage: Arc<Mutex<Usage>>,
    /// The turn's `invoke_agent` span.
    pub(crate) span: Span,
}

impl Default for TurnObserver {
    fn default() -> Self {
        let (cancellation, usage) = Default::default();
        Self { events: None, cancellation, usage, span: Span::current() }
    }
}

impl TurnObserver {
    pub(crate) fn of_turn(session: &Session) -> Self {
        Self { span: spans::invoke_agent(session), ..Self::default() }
    }

    pub(crate) fn tell(&self, event: impl FnOnce() -> TurnEvent) {
        if let Some(events) = self.events.as_ref().filter(|events| !events.is_closed()) {
            // A listener that has left does not stop the turn.
            let _ = events.send(event());
        }
    }

    /// Sends each warning as an event and also logs it, since a program need not read the events.
    pub(super) fn warn(&self, warnings: impl IntoIterator<Item = Warning>) {
        for warning in warnings {
            tracing::warn!("{warning}");
            self.tell(|| TurnEvent::Warning(warning));
        }
    }

    /// Reports the usage that `staged` records for a call of `model`, and returns its sum.
    pub(super) fn count(&self, model: &ModelProfile, is_summary: bool, staged: &[Entry]) -> Usage {
        let mut sum = Usage::default();
        for usage in staged.iter().filter_map(usage_in) {
            sum += usage;
            self.tell(|| {
                TurnEvent::Usage(CallUsage { model: model.id.clone(), is_summary, usage })
            });
        }
        *self.usage.lock() += sum;
        sum
    }

    pub(crate) async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, Error> {
        self.cancellation.run_until_cancelled(work).await.ok_or(Error::Cancelled)
    }
}
