//! Runs requests concurrently, in order within each session, with limits on their number and size.

use std::{collections::HashMap, mem, panic::AssertUnwindSafe, sync::Arc};

use anyhow::{Result, anyhow};
use eve_instr_model::{CancellationToken, SessionId, TenantId};
use eve_instr_runtime::{Error, Session};
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use super::{
    handler::RequestHandler,
    output::{EventWriter, JsonEvent},
    request::{RequestAction, RequestId},
};

/// The most requests that may run or wait.
pub(crate) const MAX_REQUESTS: u32 = 4096;
/// The limit on the total size of the input lines of running and waiting requests.
const MAX_BYTES: u32 = 64 << 20;
const NEVER_CLOSED: &str = "the scheduler closes no semaphore";

/// Tracks and orders the requests that have been accepted and have not ended.
pub(super) struct Scheduler {
    room: Arc<Semaphore>,
    running: Semaphore,
    /// Has a single permit, so that requests without an id run one at a time.
    unnamed: Arc<Semaphore>,
    open: Mutex<OpenRequests>,
    pub(super) request_ended: Notify,
}

#[derive(Default)]
struct OpenRequests {
    /// The parent of each request's token.
    cancellation: CancellationToken,
    by_id: HashMap<RequestId, CancellationToken>,
    /// For each session, a token that is cancelled when its latest request has ended.
    latest: HashMap<(Option<TenantId>, SessionId), CancellationToken>,
}

/// A permit to start one request.
pub(super) struct RequestPermit {
    id: Option<RequestId>,
    _room: OwnedSemaphorePermit,
    _unnamed: Option<OwnedSemaphorePermit>,
}

impl Scheduler {
    pub(super) fn new(concurrency: u32) -> Arc<Self> {
        Arc::new(Self {
            room: Arc::new(Semaphore::new(MAX_BYTES as usize)),
            running: Semaphore::new(concurrency as usize),
            unnamed: Arc::new(Semaphore::new(1)),
            open: Mutex::default(),
            request_ended: Notify::new(),
        })
    }

    pub(super) fn has(&self, id: &RequestId) -> bool {
        self.open.lock().by_id.contains_key(id)
    }

    /// Cancels the request `id`. An unknown id is ignored, since the request may just have ended.
    pub(super) fn cancel(&self, id: &RequestId) {
        self.open.lock().by_id.get(id).inspect(|cancellation| cancellation.cancel());
    }

    /// Cancels every request, and returns whether there were any.
    pub(super) fn cancel_all(&self) -> bool {
        mem::take(&mut self.open.lock().cancellation).cancel();
        self.room.available_permits() < MAX_BYTES as usize
    }

    /// Waits until every request has ended and its events are written.
    pub(super) async fn drain(&self) {
        drop(self.room.acquire_many(MAX_BYTES).await);
    }

    /// Waits until the limits allow another request, whose input line is `bytes` long.
    pub(super) async fn admit(&self, id: Option<RequestId>, bytes: usize) -> RequestPermit {
        let _unnamed = match id {
            Some(_) => None,
            None => Some(self.unnamed.clone().acquire_owned().await.expect(NEVER_CLOSED)),
        };
        let share = bytes.clamp((MAX_BYTES / MAX_REQUESTS) as usize, MAX_BYTES as usize) as u32;
        let _room = self.room.clone().acquire_many_owned(share).await.expect(NEVER_CLOSED);
        RequestPermit { id, _room, _unnamed }
    }

    /// Answers an invalid request with an error event.
    pub(super) fn refuse(admission: RequestPermit, error: &anyhow::Error, output: EventWriter) {
        let event = JsonEvent::error(error);
        tokio::spawn(async move {
            output.emit_last(event).await;
            drop(admission);
        });
    }

    /// Runs `action` after the session's earlier requests. The runtime's own queue is not enough: a preview
    /// or a decision reads the session before queueing, and an edit to the agent replaces the runtime.
    pub(super) fn start(
        self: Arc<Self>,
        admission: RequestPermit,
        session: Session,
        action: RequestAction,
        output: EventWriter,
    ) {
        let key = (session.tenant_id().cloned(), session.id().clone());
        // A request to cancel a turn must not wait for that turn, nor for a concurrency permit.
        let waits = !matches!(action, RequestAction::CancelTurn);
        let ended = CancellationToken::new();
        let (cancellation, earlier) = {
            let mut open = self.open.lock();
            let cancellation = open.cancellation.child_token();
            open.by_id.extend(admission.id.clone().map(|id| (id, cancellation.clone())));
            (cancellation, waits.then(|| open.latest.insert(key.clone(), ended.clone())).flatten())
        };
        tokio::spawn(async move {
            let earlier_ended = async || {
                if let Some(earlier) = &earlier {
                    earlier.cancelled().await;
                }
            };
            let place = cancellation.run_until_cancelled(async {
                earlier_ended().await;
                if waits { self.running.acquire().await.ok() } else { None }
            });
            let place = place.await;
            let answering =
                RequestHandler { session: &session, output: &output, cancellation: &cancellation };
            let last: Result<JsonEvent> = match place {
                Some(_) if !cancellation.is_cancelled() => {
                    let answered = AssertUnwindSafe(answering.run(action)).catch_unwind().await;
                    answered.unwrap_or_else(|_| {
                        Err(anyhow!("eve-instr has a bug; see its standard error"))
                    })
                }
                _ => Err(Error::Cancelled.into()),
            };
            // Free the id first, since the client may reuse it as soon as it reads the final event.
            admission.id.as_ref().and_then(|id| self.open.lock().by_id.remove(id));
            // Hold the permit until the final event is written, so a stalled reader stops new turns.
            output.emit_last(last.unwrap_or_else(|error| JsonEvent::error(&error))).await;
            drop(place);

            // If this request was cancelled while queued, its successor must still wait for earlier requests.
            earlier_ended().await;
            let mut open = self.open.lock();
            ended.cancel();
            if open.latest.get(&key).is_some_and(CancellationToken::is_cancelled) {
                open.latest.remove(&key);
            }
            self.request_ended.notify_one();
            drop(admission);
        });
    }
}
