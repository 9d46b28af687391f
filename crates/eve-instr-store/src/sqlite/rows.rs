//! The statements that read and delete sessions.

use std::ops::Range;

use eve_instr_model::{DeliveryId, Digest, TenantId, Timestamp};
use rusqlite::{Connection, Row, TransactionBehavior};

use super::{
    busy,
    failure::Problem,
    statement::{Address, execute, first, head, revision_in, tenant_digest},
};
use crate::{
    Checkpoint, Record, Revision, SessionKey, SessionSummary,
    columns::{OF_CHECKPOINT, Splice, column_number, join},
};

pub(super) fn revision(db: &Connection, address: Address) -> Result<Revision, Problem> {
    Ok(head(db, address)?.map_or(Revision::NONE, |(_, revision)| revision))
}

fn splices(db: &Connection, session: i64, number: i64) -> Result<Vec<Splice<Vec<u8>>>, Problem> {
    let mut query = db.prepare_cached(
        "SELECT start, content FROM splices CROSS JOIN texts ON id = text
        WHERE session = ? AND number = ? ORDER BY start",
    )?;
    let splice = |row: &Row<'_>| Ok(Splice { offset: row.get(0)?, text: row.get(1)? });
    Ok(query.query_map((session, number), splice)?.collect::<Result<_, _>>()?)
}

pub(super) fn read(
    connection: &mut Connection,
    address: Address,
    numbers: Range<u64>,
) -> Result<Vec<Record>, Problem> {
    let db = connection.transaction_with_behavior(TransactionBehavior::Deferred)?;
    let Some((session, _)) = head(&db, address)? else { return Ok(Vec::new()) };
    let mut query = db.prepare_cached(
        "SELECT number, key, entries, is_cut FROM commits
        WHERE session = ? AND number >= ? AND number < ? ORDER BY number",
    )?;
    let params = (session, column_number(numbers.start), column_number(numbers.end));
    let records = query.query_and_then(params, |row| {
        let cut_out = if row.get(3)? { splices(&db, session, row.get(0)?)? } else { Vec::new() };
        Ok(Record { revision: revision_in(row)?, entries: join(row.get(2)?, &cut_out) })
    })?;
    records.collect()
}

pub(super) fn checkpoint(
    connection: &mut Connection,
    address: Address,
) -> Result<Option<Checkpoint>, Problem> {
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
    address: Address,
    delivery: &DeliveryId,
) -> Result<Option<u64>, Problem> {
    let sql = "SELECT number FROM sessions JOIN deliveries ON session = id
        WHERE tenant_digest = ? AND name_digest = ? AND digest = ?";
    let ((tenant, name), digest) = (address.params(), Digest::of(delivery.as_str()));
    first(db, sql, (tenant, name, digest.as_ref()), |row| row.get(0).map(i64::cast_unsigned))
}

pub(super) fn list(
    db: &Connection,
    tenant: Option<&TenantId>,
) -> Result<Vec<SessionSummary>, Problem> {
    let mut query = db.prepare_cached(
        "SELECT name, created, updated FROM sessions WHERE tenant_digest = ?
        ORDER BY updated DESC, name",
    )?;
    let summaries = query.query_and_then([tenant_digest(tenant).as_ref()], |row| {
        Ok(SessionSummary {
            session: row.get::<_, String>(0)?.parse().map_err(|_| Problem::Damaged)?,
            created: Timestamp(row.get(1)?),
            updated: Timestamp(row.get(2)?),
        })
    })?;
    summaries.collect()
}

pub(super) fn summary(
    db: &Connection,
    key: &SessionKey,
) -> Result<Option<SessionSummary>, Problem> {
    let sql = "SELECT created, updated FROM sessions WHERE tenant_digest = ? AND name_digest = ?";
    first(db, sql, Address::of(key).params(), |row| {
        let (created, updated) = (Timestamp(row.get(0)?), Timestamp(row.get(1)?));
        Ok(SessionSummary { session: key.session.clone(), created, updated })
    })
}

/// Deletes each session, unless a revision is given and it has another. Returns the revisions that
/// they had.
pub(super) fn delete(
    connection: &mut Connection,
    sessions: &[(Address, Option<Revision>)],
) -> Result<Vec<Option<Revision>>, Problem> {
    let db = connection.transaction()?;
    let mut revisions = Vec::new();
    for (address, expected) in sessions {
        let found = head(&db, *address)?;
        if let Some((session, revision)) = found
            && expected.is_none_or(|expected| expected == revision)
        {
            execute(&db, "DELETE FROM sessions WHERE id = ?", [session])?;
            for table in ["commits", "checkpoints", "deliveries"] {
                execute(&db, &format!("DELETE FROM {table} WHERE session = ?"), [session])?;
            }
        }
        revisions.push(found.map(|(_, revision)| revision));
    }
    db.commit()?;
    Ok(revisions)
}

/// Removes the older copies of rows that the log holds. It is [`Problem::Busy`] at once while another
/// connection reads or writes.
pub(super) fn empty_log(connection: &mut Connection) -> Result<(), Problem> {
    busy::without_waiting(connection, |db| {
        let blocked = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        if blocked { Err(Problem::Busy) } else { Ok(()) }
    })
}
