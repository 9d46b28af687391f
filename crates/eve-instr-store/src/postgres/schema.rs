//! Creates the tables, and migrates them to this release's format.

use tokio_postgres::Client;

use super::failure::PostgresError;

pub(super) const FORMAT: i32 = 3;

/// Lets a worker that waited for the migration lock see the previous holder's changes, with no timeout.
const SETTINGS: &str =
    "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = 0;";

const MIGRATION: &str = concat!(
    "DO $migration$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('eve_instr_format'));
    IF (SELECT max(version) FROM eve_instr_format) = 1 THEN\n",
    include_str!("format_2.sql"),
    "END IF; IF (SELECT max(version) FROM eve_instr_format) = 2 THEN\n",
    include_str!("format_3.sql"),
    include_str!("functions.sql"),
    "END IF; END $migration$"
);

/// The SQL that creates or migrates the tables, if needed. It is sent as one message, and so is one
/// transaction: a crash leaves the old format, and only one of two racing workers migrates.
pub(super) async fn migration(client: &Client) -> Result<Option<String>, PostgresError> {
    let missing = "SELECT WHERE to_regclass('eve_instr_format') IS NULL";
    if !client.query_typed(missing, &[]).await?.is_empty() {
        return Ok(Some([SETTINGS, include_str!("format_1.sql"), MIGRATION].concat()));
    }
    let version = client.query_typed_one("SELECT max(version) FROM eve_instr_format", &[]);
    match version.await?.try_get(0)? {
        Some(FORMAT) => Ok(None),
        Some(1..FORMAT) => Ok(Some([SETTINGS, MIGRATION].concat())),
        Some(format) if format > FORMAT => Err(PostgresError::Newer(format)),
        _ => Err(PostgresError::Damaged),
    }
}
