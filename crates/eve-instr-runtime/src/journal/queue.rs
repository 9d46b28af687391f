//! Queueing requests for a session's lock, in the order in which they reached this runtime.

use std::{
    collections::{HashMap, VecDeque},
    mem,
    sync::Arc,
    time::Duration,
};

use eve_instr_store::{SessionKey, SessionLock, StoreError};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::task::{TaskTracker, task_tracker::TaskTrackerToken};

use super::Journal;
use crate::Error;

/// The queue of requests for each session, and a tracker of all unfinished requests.
#[derive(Default)]
pub(crate) struct SessionQueues {
    waiting: Mutex<HashMap<SessionKey, VecDeque<Arc<Notify>>>>,
    requests: TaskTracker,
}

impl SessionQueues {
    /// Joins the end of the session's queue. This is synchronous, so requests are queued in call order,
    /// however their tasks are scheduled.
    pub(crate) fn join(self: &Arc<Self>, key: &SessionKey) -> Result<QueueTicket, Error> {
        // Track the request before the check, so that a shutdown either refuses it or waits for it.
        let request = self.requests.token();
        if self.requests.is_closed() {
            return Err(Error::ShuttingDown);
        }
        let is_first = Arc::new(Notify::new());
        let mut waiting = self.waiting.lock();
        let queue = waiting.entry(key.clone()).or_default();
        if queue.is_empty() {
            is_first.notify_one();
        }
        queue.push_back(is_first.clone());
        Ok(QueueTicket {
            queues: self.clone(),
            key: key.clone(),
            is_first,
            stays_first: false,
            request,
        })
    }

    /// Whether a request of this runtime waits for the session, or is a turn that holds it.
    pub(crate) fn has_requests(&self, key: &SessionKey) -> bool {
        self.waiting.lock().contains_key(key)
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.requests.is_closed()
    }

    /// Refuses new requests at once. The future completes when all earlier requests have finished.
    pub(crate) fn close(&self) -> impl Future<Output = ()> + use<> {
        let requests = self.requests.clone();
        requests.close();
        async move { requests.wait().await }
    }
}

/// A position in a session's queue. Dropping the ticket leaves the queue.
pub(crate) struct QueueTicket {
    queues: Arc<SessionQueues>,
    key: SessionKey,
    is_first: Arc<Notify>,
    stays_first: bool,
    request: TaskTrackerToken,
}

impl QueueTicket {
    /// Keeps the ticket at the front of the queue while the lock is held, so later requests wait with no
    /// timeout. Use this only for a request that has timeouts of its own.
    pub(crate) fn staying_first(mut self) -> Self {
        self.stays_first = true;
        self
    }

    /// Waits for the requests ahead in the queue, and then for the store's lock. It gives up once
    /// the lock's holder has written nothing for `limit`.
    pub(crate) async fn hold(self, journal: &Journal, limit: Duration) -> Result<HeldLock, Error> {
        self.is_first.notified().await;
        // The first attempt does not wait. Most locks are free, so the revision is rarely read.
        let (mut seen, mut wait) = (None, Duration::ZERO);
        let lock = loop {
            match journal.lock(&self.key, wait).await {
                Err(StoreError::Busy { session, .. }) => {
                    let revision = Some(journal.revision(&self.key).await?);
                    if mem::replace(&mut seen, revision) == revision {
                        return Err(StoreError::Busy { session, waited: limit }.into());
                    }
                    wait = limit;
                }
                locked => break locked?,
            }
        };
        let request = self.request.clone();
        Ok(HeldLock { lock, _place: self.stays_first.then_some(self), _request: request })
    }
}

impl Drop for QueueTicket {
    fn drop(&mut self) {
        let mut waiting = self.queues.waiting.lock();
        let Some(queue) = waiting.get_mut(&self.key) else { return };
        let place = queue.iter().position(|other| Arc::ptr_eq(other, &self.is_first));
        place.and_then(|place| queue.remove(place));
        match queue.front() {
            Some(next) if place == Some(0) => next.notify_one(),
            Some(_) => {}
            None => drop(waiting.remove(&self.key)),
        }
    }
}

/// A session's lock, held by one request.
pub(crate) struct HeldLock {
    lock: SessionLock,
    _place: Option<QueueTicket>,
    _request: TaskTrackerToken,
}

impl HeldLock {
    pub(crate) async fn release<T>(self, result: Result<T, Error>) -> Result<T, Error> {
        release_lock(self.lock, result).await
    }
}

/// Releases `lock` before returning `result`, since the program may then exit. If the store was
/// unavailable, the lock is only dropped, which frees it without waiting for the store again.
pub(crate) async fn release_lock<T>(
    lock: SessionLock,
    result: Result<T, Error>,
) -> Result<T, Error> {
    if !matches!(result, Err(Error::Store(StoreError::Unavailable(_)))) {
        lock.release().await;
    }
    result
}
