//! Batches concurrent calls of one SQL function into one statement, so that they share a round trip, a
//! transaction and an fsync. A lone call is sent without delay.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, oneshot},
    time::Instant,
};
use tokio_postgres::Row;

use super::{
    database::Database,
    failure::PostgresError,
    keyed,
    params::{Param, Params, add_row, params},
};
use crate::{SessionKey, StoreError};

/// The most batches of one function that may be in flight at once.
const MAX_IN_FLIGHT: usize = 2;
const MOST_CALLS: usize = 128;
const MOST_BYTES: usize = 4 << 20;

/// One session's call of a SQL function.
pub(super) struct SqlFunctionCall {
    pub(super) session: SessionKey,
    /// The arguments after the session's tenant and name.
    pub(super) arguments: Params,
    /// Extra rows for the function's trailing array arguments. Each is prefixed with its call's ordinal.
    pub(super) parts: Vec<Params>,
}

impl SqlFunctionCall {
    pub(super) fn new(session: &SessionKey, arguments: Params) -> Self {
        Self { session: session.clone(), arguments, parts: Vec::new() }
    }

    pub(super) fn size(&self) -> usize {
        self.parts.iter().flatten().chain(&self.arguments).map(Param::size).sum()
    }
}

/// Whether a batch of `calls` and `bytes` has no room for a call of `size`.
pub(super) fn is_full(calls: usize, bytes: usize, size: usize) -> bool {
    calls >= MOST_CALLS || (calls > 0 && bytes + size > MOST_BYTES)
}

/// Transposes `calls` into the SQL function's arguments, which are one array per column.
pub(super) fn arrays(calls: impl IntoIterator<Item = SqlFunctionCall>) -> Params {
    let (mut heads, mut parts) = (Params::new(), Params::new());
    for (call, ordinal) in calls.into_iter().zip(1_i64..) {
        add_row(&mut heads, keyed(&call.session, call.arguments));
        for part in call.parts {
            add_row(&mut parts, params![ordinal].into_iter().chain(part).collect());
        }
    }
    heads.extend(parts);
    heads
}

/// Groups a function's result `rows` by call. `calls` is the size of the batch.
pub(super) fn by_call(rows: Vec<Row>, calls: usize) -> Result<Vec<Vec<Row>>, PostgresError> {
    let mut answers: Vec<_> = (0..calls).map(|_| Vec::new()).collect();
    for row in rows {
        let ordinal: i64 = row.try_get("call")?;
        let answer = usize::try_from(ordinal - 1).ok().and_then(|index| answers.get_mut(index));
        answer.ok_or(PostgresError::Damaged)?.push(row);
    }
    Ok(answers)
}

struct QueuedCall {
    call: SqlFunctionCall,
    since: Instant,
    answer: oneshot::Sender<Result<Vec<Row>, StoreError>>,
}

pub(super) struct Batcher {
    database: Arc<Database>,
    sql: &'static str,
    waiting: Mutex<VecDeque<QueuedCall>>,
    lanes: Semaphore,
}

impl Batcher {
    pub(super) fn new(database: &Arc<Database>, sql: &'static str) -> Arc<Self> {
        let (database, lanes) = (database.clone(), Semaphore::new(MAX_IN_FLIGHT));
        Arc::new(Self { database, sql, waiting: Mutex::default(), lanes })
    }

    /// Queues `call`, which must be idempotent, and returns its rows. A spawned task sends the batch, so a
    /// caller that is no longer polled blocks no other caller.
    pub(super) async fn call(
        self: &Arc<Self>,
        call: SqlFunctionCall,
    ) -> Result<Vec<Row>, StoreError> {
        let (answer, answered) = oneshot::channel();
        self.waiting.lock().push_back(QueuedCall { call, since: Instant::now(), answer });
        tokio::spawn(self.clone().send_what_waits());
        answered.await.map_err(|error| StoreError::Unavailable(error.into()))?
    }

    /// Sends one batch. Each call spawns this task, and most find that an earlier task emptied the queue.
    async fn send_what_waits(self: Arc<Self>) {
        let _lane = self.lanes.acquire().await;
        let mut batch = self.take_batch();
        let Some(since) = batch.last().map(|waiting| waiting.since) else { return };
        batch.sort_by(|a, b| a.call.session.cmp(&b.call.session));
        let (calls, answers): (Vec<_>, Vec<_>) =
            batch.into_iter().map(|waiting| (waiting.call, waiting.answer)).unzip();
        let rows = self.database.with_retries(self.sql, &arrays(calls), since).await;
        let split = |rows| by_call(rows, answers.len()).map_err(|why| self.database.failed(why));
        match rows.and_then(split) {
            Ok(rows) => {
                for (answer, rows) in answers.into_iter().zip(rows) {
                    let _ = answer.send(Ok(rows));
                }
            }
            Err(error) => {
                for answer in answers {
                    let _ = answer.send(Err(copy_of(&error)));
                }
            }
        }
    }

    fn take_batch(&self) -> Vec<QueuedCall> {
        let (mut waiting, mut batch, mut bytes) = (self.waiting.lock(), Vec::new(), 0);
        while let Some(next) = waiting.pop_front() {
            let size = next.call.size();
            if is_full(batch.len(), bytes, size) {
                waiting.push_front(next);
                break;
            }
            if !next.answer.is_closed() {
                bytes += size;
                batch.push(next);
            }
        }
        batch
    }
}

/// Copies a batch's error for one of its calls. `Database::failed` gives only text as a cause.
fn copy_of(error: &StoreError) -> StoreError {
    match error {
        StoreError::Unavailable(cause) => StoreError::Unavailable(cause.to_string().into()),
        failed => StoreError::Failed(failed.to_string().into()),
    }
}
