//! The statements that read and delete sessions.

use std::ops::Range;

use eve_instr_model::{DeliveryId, Digest, Timestamp};
use rusqlite::{Connection, TransactionBehavior};

use super::{
    busy, documents,
    failure::SqliteError,
    statement::{HashedKey, all, execute, first, head, revision_in},
};
use crate::{
    Checkpoint, Deletion, Record, Revision, SessionKey, SessionSummary,
    columns::{OF_CHECKPOINT, SharedTextSplice, column_number, join},
};

pub(super) fn revision(db: &Connection, address: HashedKey) -> Result<Revision, SqliteError> {
    Ok(head(db, address)?.map_or(Revision::NONE, |(_, revision)| revision))
}

fn splices(
    db: &Connection,
    session: i64,
    number: i64,
) -> Result<Vec<SharedTextSplice<Vec<u8>>>, SqliteError> {
    let sql = "SELECT start, content FROM splices CROSS JOIN texts ON id = text
        WHERE session = ? AND number = ? ORDER BY start";
    all(db, sql, (session, number), |row| {
        Ok(SharedTextSplice { offset: row.get(0)?, text: row.get(1)? })
    })
}

pub(super) fn read(
    connection: &mut Connection,
    address: HashedKey,
    numbers: Range<u64>,
) -> Result<Vec<Record>, SqliteError> {
    let db = connection.transaction_with_behavior(TransactionBehavior::Deferred)?;
    let Some((session, _)) = head(&db, address)? else { return Ok(Vec::new()) };
    let sql = "SELECT number, key, entries, is_cut FROM commits
        WHERE session = ? AND number >= ? AND number < ? ORDER BY number";
    let params = (session, column_number(numbers.start), column_number(numbers.end));
    all(&db, sql, params, |row| {
        let cut_out = if row.get(3)? { splices(&db, session, row.get(0)?)? } else { Vec::new() };
        Ok(Record { revision: revision_in(row)?, entries: join(row.get(2)?, &cut_out) })
    })
}

pub(super) fn checkpoint(
    connection: &mut Connection,
    address: HashedKey,
) -> Result<Option<Checkpoint>, SqliteError> {
    let db = connection.transaction_with_behavior(TransactionBehavior::Deferred)?;
    let Some((session, _)) = head(&db, address)? else { return Ok(None) };
    let splices = splices(&db, session, OF_CHECKPOINT)?;
    let sql = "SELECT number, key, state FROM checkpoints JOIN commits USING (session, number)
        WHERE session = ?";
    first(&db, sql, [session], |row| {
        let state = join(row.get(2)?, &splices);
        Ok(Checkpoint { revision: revision_in(row)?, state })
    })
}

pub(super) fn find_delivery(
    db: &Connection,
    address: HashedKey,
    delivery: &DeliveryId,
) -> Result<Option<u64>, SqliteError> {
    let sql = "SELECT number FROM sessions JOIN deliveries ON session = id
        WHERE tenant_digest = ? AND name_digest = ? AND digest = ?";
    let ((tenant, name), digest) = (address.params(), Digest::of(delivery.as_str()));
    first(db, sql, (tenant, name, digest.as_ref()), |row| row.get(0).map(i64::cast_unsigned))
}

pub(super) fn summary(
    db: &Connection,
    key: &SessionKey,
) -> Result<Option<SessionSummary>, SqliteError> {
    let sql = "SELECT created, updated FROM sessions WHERE tenant_digest = ? AND name_digest = ?";
    first(db, sql, HashedKey::of(key).params(), |row| {
        let (created, updated) = (Timestamp(row.get(0)?), Timestamp(row.get(1)?));
        Ok(SessionSummary { session: key.session.clone(), created, updated })
    })
}

/// Applies each deletion, and returns for each whether its session or document is now absent.
pub(super) fn delete(db: &Connection, deletions: &[Deletion]) -> Result<Vec<bool>, SqliteError> {
    let delete = |deletion: &Deletion| match deletion {
        Deletion::Session(key, expected) => delete_session(db, HashedKey::of(key), *expected),
        Deletion::Document(key) => documents::delete(db, key).map(|()| true),
    };
    deletions.iter().map(delete).collect()
}

fn delete_session(
    db: &Connection,
    address: HashedKey,
    expected: Revision,
) -> Result<bool, SqliteError> {
    let Some((session, revision)) = head(db, address)? else { return Ok(true) };
    if revision == expected {
        execute(db, "DELETE FROM sessions WHERE id = ?", [session])?;
        for table in ["commits", "checkpoints", "deliveries"] {
            execute(db, &format!("DELETE FROM {table} WHERE session = ?"), [session])?;
        }
    }
    Ok(revision == expected)
}

/// Truncates the write-ahead log, which holds older copies of rows. Returns `false` without waiting if
/// another connection is reading or writing.
pub(super) fn empty_log(connection: &mut Connection) -> Result<bool, SqliteError> {
    let sql = "PRAGMA wal_checkpoint(TRUNCATE)";
    match busy::without_waiting(connection, |db| Ok(db.query_row(sql, [], |row| row.get(0))?)) {
        Err(SqliteError::Busy) => Ok(false),
        is_blocked => is_blocked.map(|is_blocked: bool| !is_blocked),
    }
}
