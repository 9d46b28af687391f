//! Getting hold of a session, in the order in which this runtime was asked.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use eve_instr_store::{SessionKey, SessionLock, StoreError};
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, timeout},
};
use tokio_util::task::{TaskTracker, task_tracker::TaskTrackerToken};

use super::Journal;
use crate::Error;

/// The requests that wait for each session, and a count of all that have not ended.
#[derive(Default)]
pub(crate) struct Queues {
    waiting: Mutex<HashMap<SessionKey, VecDeque<Arc<Notify>>>>,
    requests: TaskTracker,
}

impl Queues {
    /// Takes the next place for the session. It does not wait, so the order of calls is the order
    /// of places, however their tasks are scheduled.
    pub(crate) fn join(self: &Arc<Self>, key: &SessionKey) -> Result<Ticket, Error> {
        // Counted first, so that a shutdown either refuses the request or waits for it.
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
        Ok(Ticket { queues: self.clone(), key: key.clone(), is_first, request })
    }

    /// Refuses new requests at once, and ends when the others have.
    pub(crate) fn close(&self) -> impl Future<Output = ()> + use<> {
        let requests = self.requests.clone();
        requests.close();
        async move { requests.wait().await }
    }
}

/// A place in a session's queue, which is left when this is dropped.
pub(crate) struct Ticket {
    queues: Arc<Queues>,
    key: SessionKey,
    is_first: Arc<Notify>,
    request: TaskTrackerToken,
}

impl Ticket {
    /// Waits for the requests ahead in the queue, and then for the store's lock, up to `limit` in all.
    pub(crate) async fn hold(self, journal: &Journal, limit: Duration) -> Result<Held, Error> {
        let started = Instant::now();
        let busy = || StoreError::Busy { session: self.key.session.clone(), waited: limit };
        timeout(limit, self.is_first.notified()).await.map_err(|_| busy())?;
        match journal.lock(&self.key, limit.saturating_sub(started.elapsed())).await {
            Ok(lock) => Ok(Held { lock, _request: self.request.clone() }),
            Err(StoreError::Busy { .. }) => Err(busy().into()),
            Err(error) => Err(error.into()),
        }
    }
}

impl Drop for Ticket {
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
pub(crate) struct Held {
    lock: SessionLock,
    _request: TaskTrackerToken,
}

impl Held {
    /// Frees the session before `result` is handed on, since the program may then exit. A store
    /// that is away is not waited for a second time: the lock is dropped, and frees itself.
    pub(crate) async fn release<T>(self, result: Result<T, Error>) -> Result<T, Error> {
        if !matches!(result, Err(Error::Store(StoreError::Unavailable(_)))) {
            self.lock.release().await;
        }
        result
    }
}
