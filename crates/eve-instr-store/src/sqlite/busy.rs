//! Waiting for another connection to finish with the file.

use std::{thread, time::Duration};

use rusqlite::Connection;

use super::failure::SqliteError;

/// Short and constant. SQLite's own pauses grow, so under load the longest waiter would starve.
const PAUSE: Duration = Duration::from_millis(1);
const ATTEMPTS: i32 = 10_000;

/// Pauses, and says whether to try again.
pub(super) fn wait(attempts: i32) -> bool {
    thread::sleep(PAUSE);
    attempts < ATTEMPTS
}

/// Repeats one of the few statements for which SQLite does not call [`wait`] itself.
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

/// Runs `job`, which ends in [`SqliteError::Busy`] where it would have waited.
pub(super) fn without_waiting<T>(
    connection: &mut Connection,
    job: impl Fn(&Connection) -> Result<T, SqliteError>,
) -> Result<T, SqliteError> {
    connection.busy_handler(None::<fn(i32) -> bool>)?;
    let outcome = job(connection);
    connection.busy_handler(Some(wait))?;
    outcome
}
