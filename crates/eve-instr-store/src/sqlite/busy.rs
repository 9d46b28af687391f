//! Waiting for another connection to finish with the file.

use std::{thread, time::Duration};

use rusqlite::Connection;

use super::failure::SqliteError;

/// The retry interval. SQLite's own backoff grows, so under load the longest waiter would starve.
const PAUSE: Duration = Duration::from_millis(1);
const ATTEMPTS: i32 = 10_000;

/// SQLite's busy handler: sleeps, and returns whether to try again.
pub(super) fn wait(attempts: i32) -> bool {
    thread::sleep(PAUSE);
    attempts < ATTEMPTS
}

/// Retries `job` while the file is busy, for the few statements where SQLite does not call [`wait`].
pub(super) fn retry<T>(
    connection: &mut Connection,
    job: impl Fn(&Connection) -> Result<T, SqliteError>,
) -> Result<T, SqliteError> {
    let mut attempts = 0;
    loop {
        match without_waiting(connection, &job) {
            Err(SqliteError::Busy) if wait(attempts) => attempts += 1,
            outcome => return outcome,
        }
    }
}

/// Runs `job` with no busy handler, so that it fails with [`SqliteError::Busy`] instead of waiting.
pub(super) fn without_waiting<T>(
    connection: &mut Connection,
    job: impl Fn(&Connection) -> Result<T, SqliteError>,
) -> Result<T, SqliteError> {
    connection.busy_handler(None::<fn(i32) -> bool>)?;
    let outcome = job(connection);
    connection.busy_handler(Some(wait))?;
    outcome
}
