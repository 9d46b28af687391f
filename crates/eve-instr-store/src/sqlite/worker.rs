//! The one connection of a store, and the jobs that wait for it.
//!
//! A job that is queued runs whether or not its caller is polled again, so no caller can hold up
//! the others. Appends that wait at the same time share one transaction, and so one sync.

use std::{fmt, sync::Arc};

use parking_lot::{Mutex, MutexGuard};
use rusqlite::Connection;
use tokio::sync::oneshot::{self, Sender, error::RecvError};

use super::appends::{self, AppendResult};
use crate::Append;

/// Hands results to their callers.
type ResultCallback = Box<dyn FnOnce()>;
type Job = Box<dyn FnOnce(&mut Connection) -> ResultCallback + Send>;

pub(super) struct Worker {
    connection: Mutex<Connection>,
    /// `None` while no thread is working through the queue.
    queue: Mutex<Option<Queue>>,
}

#[derive(Default)]
struct Queue {
    jobs: Vec<Job>,
    appends: Vec<(Arc<Append>, Sender<AppendResult>)>,
}

impl Worker {
    pub(super) fn new(connection: Connection) -> Arc<Self> {
        Arc::new(Self { connection: Mutex::new(connection), queue: Mutex::default() })
    }

    /// Runs `job` on Tokio's blocking pool. All queued jobs share one thread, however many callers wait.
    pub(super) async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(&mut Connection) -> T + Send + 'static,
    ) -> Result<T, RecvError> {
        let (sender, receiver) = oneshot::channel();
        let job: Job = Box::new(move |connection| {
            let result = job(connection);
            Box::new(move || drop(sender.send(result)))
        });
        self.enqueue(|queue| queue.jobs.push(job));
        receiver.await
    }

    pub(super) async fn append(
        self: &Arc<Self>,
        append: Arc<Append>,
    ) -> Result<AppendResult, RecvError> {
        let (sender, receiver) = oneshot::channel();
        self.enqueue(|queue| queue.appends.push((append, sender)));
        receiver.await
    }

    fn enqueue(self: &Arc<Self>, add: impl FnOnce(&mut Queue)) {
        let was_idle = {
            let mut queue = self.queue.lock();
            let was_idle = queue.is_none();
            add(queue.get_or_insert_default());
            was_idle
        };
        if was_idle {
            let queue_run = QueueRun(Some(self.clone()));
            tokio::task::spawn_blocking(move || queue_run.work());
        }
    }

    /// The connection, or `None` if it is in use.
    pub(super) fn idle_connection(&self) -> Option<MutexGuard<'_, Connection>> {
        self.connection.try_lock()
    }

    /// Runs the queued jobs, and then the queued appends, so that neither kind can starve the other. Delivers
    /// every result except the last, whose [`ResultCallback`] is returned so that [`QueueRun`] can drop its
    /// reference to the worker before it wakes that caller.
    fn round(&self) -> Option<ResultCallback> {
        let jobs = self.queue.lock().as_mut().map(|queue| std::mem::take(&mut queue.jobs));
        let mut last: Option<ResultCallback> = None;
        let mut run = |job: Job| {
            if let Some(answer) = last.take() {
                answer();
            }
            last = Some(job(&mut self.connection.lock()));
        };
        for job in jobs.unwrap_or_default() {
            run(job);
        }
        let waiting = self.queue.lock().as_mut().map(|queue| std::mem::take(&mut queue.appends));
        if let Some(waiting) = waiting.filter(|waiting| !waiting.is_empty()) {
            run(flush(waiting));
        }
        last
    }
}

fn flush(waiting: Vec<(Arc<Append>, Sender<AppendResult>)>) -> Job {
    Box::new(|connection| {
        let (appends, senders): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
        let results = appends::write_batch(connection, &appends);
        Box::new(|| {
            for (sender, landed) in senders.into_iter().zip(results) {
                let _ = sender.send(landed);
            }
        })
    })
}

impl fmt::Debug for Worker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Worker").finish_non_exhaustive()
    }
}

/// One thread's run through the queue, which ends when the queue is empty.
struct QueueRun(Option<Arc<Worker>>);

impl QueueRun {
    fn work(mut self) {
        while let Some(worker) = &self.0 {
            let answer = worker.round();
            // Drop the worker first, so that a caller that then drops the store closes the file at once.
            let is_empty = |queue: &mut Queue| queue.jobs.is_empty() && queue.appends.is_empty();
            if worker.queue.lock().take_if(is_empty).is_some() {
                self.0 = None;
            }
            if let Some(answer) = answer {
                answer();
            }
        }
    }
}

impl Drop for QueueRun {
    /// Fails the queued jobs if Tokio shuts down before this run starts. Their callers can retry.
    fn drop(&mut self) {
        if let Some(worker) = &self.0 {
            let _dropped_outside_the_lock = worker.queue.lock().take();
        }
    }
}
