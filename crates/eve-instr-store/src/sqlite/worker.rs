//! The one connection of a store, and the jobs that wait for it.
//!
//! A job that is queued runs whether or not its caller is polled again, so no caller can hold up
//! the others.

use std::{collections::VecDeque, fmt, sync::Arc};

use parking_lot::{Mutex, MutexGuard};
use rusqlite::Connection;
use tokio::sync::oneshot::{self, error::RecvError};

/// Runs on the connection, and gives what hands its result to the caller.
type Job = Box<dyn FnOnce(&mut Connection) -> Box<dyn FnOnce()> + Send>;

pub(super) struct Worker {
    connection: Mutex<Connection>,
    /// `None` while no thread is working through them.
    jobs: Mutex<Option<VecDeque<Job>>>,
}

impl Worker {
    pub(super) fn new(connection: Connection) -> Arc<Self> {
        Arc::new(Self { connection: Mutex::new(connection), jobs: Mutex::default() })
    }

    /// Runs `job` on Tokio's blocking pool, where a thousand callers occupy one thread.
    pub(super) async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(&mut Connection) -> T + Send + 'static,
    ) -> Result<T, RecvError> {
        let (sender, receiver) = oneshot::channel();
        let job: Job = Box::new(move |connection| {
            let result = job(connection);
            Box::new(move || drop(sender.send(result)))
        });
        let was_idle = {
            let mut jobs = self.jobs.lock();
            let was_idle = jobs.is_none();
            jobs.get_or_insert_default().push_back(job);
            was_idle
        };
        if was_idle {
            let shift = Shift(Some(self.clone()));
            tokio::task::spawn_blocking(move || shift.work());
        }
        receiver.await
    }

    /// The connection, if that takes no waiting.
    pub(super) fn idle_connection(&self) -> Option<MutexGuard<'_, Connection>> {
        self.connection.try_lock()
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Worker").finish_non_exhaustive()
    }
}

/// One thread's duty to work until no job is left.
struct Shift(Option<Arc<Worker>>);

impl Shift {
    fn work(mut self) {
        while let Some(worker) = &self.0 {
            let job = worker.jobs.lock().as_mut().and_then(VecDeque::pop_front);
            let answer = job.map(|job| job(&mut worker.connection.lock()));
            // Let go first, so that a caller who then drops the store closes the file there and then.
            if worker.jobs.lock().take_if(|jobs| jobs.is_empty()).is_some() {
                self.0 = None;
            }
            if let Some(answer) = answer {
                answer();
            }
        }
    }
}

impl Drop for Shift {
    /// A runtime that shuts down drops a shift that has not begun. Its jobs fail, and can be repeated.
    fn drop(&mut self) {
        if let Some(worker) = &self.0 {
            let _dropped_outside_the_lock = worker.jobs.lock().take();
        }
    }
}
