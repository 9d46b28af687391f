//! The statements that read and delete sessions, and what all statements share.

use std::{collections::HashMap, ops::Range};

use eve_instr_model::{DeliveryId, Digest, Hasher, TenantId, Timestamp};
use rusqlite::{Connection, OptionalExtension, Params, Row, TransactionBehavior};

use super::{busy, failure::Problem};
use crate::{
    Checkpoint, CommitKey, DocumentKey, Listed, ListedTenant, Record, Revision, SessionKey,
    SessionSummary,
    columns::{OF_CHECKPOINT, Splice, column_number, join},
};

/// The key of a session or a document as the indexes hold it.
#[derive(Clone, Copy)]
pub(super) struct Address {
    tenant: Digest,
    name: Digest,
}

impl Address {
    pub(super) fn of(key: &SessionKey) -> Self {
        Self { tenant: tenant_digest(key.tenant.as_ref()), name: Digest::of(key.session.as_str()) }
    }

    pub(super) fn of_listed(listed: &Listed) -> Self {
        Self {
            tenant: listed_tenant_digest(&listed.tenant),
            name: Digest::of(listed.session.as_str()),
        }
    }

    pub(super) fn of_document(key: &DocumentKey) -> Self {
        Self { tenant: tenant_digest(key.tenant.as_ref()), name: Digest::of(&key.name) }
    }

    pub(super) fn params(&self) -> (&[u8], &[u8]) {
        (self.tenant.as_ref(), self.name.as_ref())
    }

    pub(super) fn digest(&self) -> Digest {
        Hasher::default().field(self.tenant).field(self.name).finish()
    }
}

pub(super) fn tenant_digest(tenant: Option<&TenantId>) -> Digest {
    tenant.map_or_else(Digest::default, |tenant| Digest::of(tenant.as_str()))
}

pub(super) fn listed_tenant_digest(tenant: &ListedTenant) -> Digest {
    match tenant {
        ListedTenant::None => tenant_digest(None),
        ListedTenant::Named(tenant) => tenant_digest(Some(tenant)),
        ListedTenant::Unnamed(digest) => *digest,
    }
}

pub(super) fn execute(db: &Connection, sql: &str, params: impl Params) -> Result<(), Problem> {
    db.prepare_cached(sql)?.execute(params)?;
    Ok(())
}

pub(super) fn first<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    convert: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
) -> Result<Option<T>, Problem> {
    Ok(db.prepare_cached(sql)?.query_row(params, convert).optional()?)
}

/// The revision in a row's first two columns.
pub(super) fn revision_in(row: &Row<'_>) -> rusqlite::Result<Revision> {
    Ok(Revision { number: row.get::<_, i64>(0)?.cast_unsigned(), key: CommitKey(row.get(1)?) })
}

/// The session's id and revision.
pub(super) fn head(db: &Connection, address: Address) -> Result<Option<(i64, Revision)>, Problem> {
    let sql = "SELECT last_number, last_key, id FROM sessions WHERE tenant_digest = ? AND name_digest = ?";
    first(db, sql, address.params(), |row| Ok((row.get(2)?, revision_in(row)?)))
}

pub(super) fn revision(db: &Connection, address: Address) -> Result<Revision, Problem> {
    Ok(head(db, address)?.map_or(Revision::NONE, |(_, revision)| revision))
}

/// By the numbers of their commits.
type Splices = HashMap<i64, Vec<Splice<Vec<u8>>>>;

fn splices(db: &Connection, session: i64, numbers: Range<i64>) -> Result<Splices, Problem> {
    let mut query = db.prepare_cached(
        "SELECT number, start, content FROM splices CROSS JOIN texts ON id = text
        WHERE session = ? AND number >= ? AND number < ? ORDER BY number, start",
    )?;
    let mut rows = query.query((session, numbers.start, numbers.end))?;
    let mut splices = Splices::new();
    while let Some(row) = rows.next()? {
        let splice = Splice { offset: row.get(1)?, text: row.get(2)? };
        splices.entry(row.get(0)?).or_default().push(splice);
    }
    Ok(splices)
}

pub(super) fn read(
    connection: &mut Connection,
    address: Address,
    numbers: Range<u64>,
) -> Result<Vec<Record>, Problem> {
    let db = connection.transaction_with_behavior(TransactionBehavior::Deferred)?;
    let Some((session, _)) = head(&db, address)? else { return Ok(Vec::new()) };
    let (start, end) = (column_number(numbers.start.max(1)), column_number(numbers.end));
    let mut splices = splices(&db, session, start..end)?;
    let mut query = db.prepare_cached(
        "SELECT number, key, entries FROM commits
        WHERE session = ? AND number >= ? AND number < ? ORDER BY number",
    )?;
    let record = |row: &Row<'_>| {
        let entries = join(row.get(2)?, &splices.remove(&row.get(0)?).unwrap_or_default());
        Ok(Record { revision: revision_in(row)?, entries })
    };
    Ok(query.query_map((session, start, end), record)?.collect::<Result<_, _>>()?)
}

pub(super) fn checkpoint(
    connection: &mut Connection,
    address: Address,
) -> Result<Option<Checkpoint>, Problem> {
    let db = connection.transaction_with_behavior(TransactionBehavior::Deferred)?;
    let Some((session, _)) = head(&db, address)? else { return Ok(None) };
    let splices = splices(&db, session, OF_CHECKPOINT..OF_CHECKPOINT + 1)?.remove(&OF_CHECKPOINT);
    let sql = "SELECT number, key, state FROM checkpoints JOIN commits USING (session, number)
        WHERE session = ?";
    first(&db, sql, [session], |row| {
        let state = join(row.get(2)?, &splices.unwrap_or_default());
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
///
/// `secure_delete` zeroes the rows in the file, and emptying the log removes their older copies.
/// That is done even if there was no session, so that a repeat finishes an interrupted deletion.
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
    empty_log(connection)?;
    Ok(revisions)
}

pub(super) fn empty_log(connection: &mut Connection) -> Result<(), Problem> {
    busy::retry(connection, |db| {
        let blocked = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        if blocked { Err(Problem::Busy) } else { Ok(()) }
    })
}
