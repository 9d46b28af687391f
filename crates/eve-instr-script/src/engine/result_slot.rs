//! Carries a job's result from an engine's thread to the job's caller.

use std::{
    sync::Arc,
    task::{Context, Poll, Waker},
};

use parking_lot::Mutex;

use super::failure::Failure;

type JobResult = Result<String, Failure>;

/// A one-shot channel with a deferred wake-up. An engine stores each result as it comes, and wakes
/// callers once for a whole batch.
#[derive(Default)]
pub(super) struct ResultSlot(Mutex<(Option<JobResult>, Option<Waker>)>);

impl ResultSlot {
    pub(super) fn poll(&self, task: &Context<'_>) -> Poll<JobResult> {
        let (result, waker) = &mut *self.0.lock();
        result.take().map(Poll::Ready).unwrap_or_else(|| {
            *waker = Some(task.waker().clone());
            Poll::Pending
        })
    }
}

/// The engine's end of a [`ResultSlot`]. If dropped unused, it sends a failure.
pub(super) struct JobResponder(Option<Arc<ResultSlot>>);

impl JobResponder {
    pub(super) fn new(result_slot: Arc<ResultSlot>) -> Self {
        Self(Some(result_slot))
    }

    /// Whether the caller has dropped its end.
    pub(super) fn is_abandoned(&self) -> bool {
        self.0.as_ref().is_none_or(|result_slot| Arc::strong_count(result_slot) == 1)
    }

    /// Stores the result, and returns the caller's waker.
    #[must_use]
    pub(super) fn answer(&mut self, result: JobResult) -> Option<Waker> {
        let result_slot = self.0.take()?;
        let (stored, waker) = &mut *result_slot.0.lock();
        *stored = Some(result);
        waker.take()
    }
}

impl Drop for JobResponder {
    fn drop(&mut self) {
        if self.0.is_some() {
            let why = "was cut short, since other code of its session had to be stopped";
            if let Some(caller) = self.answer(Err(Failure::new(why))) {
                caller.wake();
            }
        }
    }
}
