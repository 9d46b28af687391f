//! The statements. A plain commit touches three pages: the end of `commits`, its index, and the session.

use std::ops::Range;

use eve_instr_model::{DeliveryId, Digest, Hasher, TenantId, Timestamp};
use rusqlite::{Connection, OptionalExtension, Params, Row};

use super::{busy, failure::Problem};
use crate::{
    Checkpoint, Commit, CommitKey, DocumentKey, Record, Revision, SessionKey, SessionSummary,
    contract::column_number,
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
fn revision_in(row: &Row<'_>) -> rusqlite::Result<Revision> {
    Ok(Revision { number: row.get::<_, i64>(0)?.cast_unsigned(), key: CommitKey(row.get(1)?) })
}

/// The session's id and revision.
fn head(db: &Connection, address: Address) -> Result<Option<(i64, Revision)>, Problem> {
    let sql = "SELECT last_number, last_key, id FROM sessions WHERE tenant_digest = ? AND name_digest = ?";
    first(db, sql, address.params(), |row| Ok((row.get(2)?, revision_in(row)?)))
}

/// The commit's revision, or `None` on a conflict.
pub(super) fn append(
    connection: &mut Connection,
    key: &SessionKey,
    expected: Revision,
    commit: &Commit,
) -> Result<Option<Revision>, Problem> {
    let address = Address::of(key);
    let (tenant, name) = address.params();
    let revision = Revision { number: expected.number.saturating_add(1), key: commit.key };
    let number = column_number(revision.number);

    let db = connection.transaction()?;
    let session = match head(&db, address)? {
        Some((session, current)) if current == expected => session,
        Some((session, _)) => {
            let sql = "SELECT number, key FROM commits WHERE session = ? AND number = ?";
            let stored = first(&db, sql, (session, number), revision_in)?;
            return Ok(stored.filter(|stored| *stored == revision));
        }
        None if expected == Revision::NONE => {
            let sql = "INSERT INTO sessions (tenant_digest, name_digest, name) VALUES (?, ?, ?)";
            execute(&db, sql, (tenant, name, key.session.as_str()))?;
            db.last_insert_rowid()
        }
        None => return Ok(None),
    };

    let row = (session, number, commit.key.0, commit.at.0, &commit.entries);
    execute(&db, "INSERT INTO commits VALUES (?, ?, ?, ?, ?)", row)?;
    for delivery in &commit.deliveries {
        let digest = Digest::of(delivery.as_str());
        execute(
            &db,
            "REPLACE INTO deliveries VALUES (?, ?, ?)",
            (session, digest.as_ref(), number),
        )?;
    }
    if let Some(state) = &commit.checkpoint {
        execute(&db, "REPLACE INTO checkpoints VALUES (?, ?, ?)", (session, number, state))?;
    }
    db.commit()?;
    Ok(Some(revision))
}

pub(super) fn revision(db: &Connection, address: Address) -> Result<Revision, Problem> {
    Ok(head(db, address)?.map_or(Revision::NONE, |(_, revision)| revision))
}

pub(super) fn read(
    db: &Connection,
    address: Address,
    numbers: Range<u64>,
) -> Result<Vec<Record>, Problem> {
    let mut query = db.prepare_cached(
        "SELECT number, key, entries FROM commits
        WHERE session = (SELECT id FROM sessions WHERE tenant_digest = ? AND name_digest = ?)
            AND number >= ? AND number < ?
        ORDER BY number",
    )?;
    let (tenant, name) = address.params();
    let params = (tenant, name, column_number(numbers.start), column_number(numbers.end));
    let record = |row: &Row<'_>| Ok(Record { revision: revision_in(row)?, entries: row.get(2)? });
    Ok(query.query_map(params, record)?.collect::<Result<_, _>>()?)
}

pub(super) fn checkpoint(db: &Connection, address: Address) -> Result<Option<Checkpoint>, Problem> {
    let sql = "SELECT number, key, state FROM checkpoints JOIN commits USING (session, number)
        JOIN sessions ON id = session
        WHERE tenant_digest = ? AND name_digest = ?";
    first(db, sql, address.params(), |row| {
        Ok(Checkpoint { revision: revision_in(row)?, state: row.get(2)? })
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
    // A session that has lost its commits must not keep the others from being listed.
    let mut query = db.prepare_cached(
        "SELECT name,
            coalesce((SELECT at FROM commits WHERE session = sessions.id ORDER BY number LIMIT 1), 0),
            coalesce((SELECT at FROM commits WHERE session = sessions.id ORDER BY number DESC LIMIT 1), 0)
        FROM sessions WHERE tenant_digest = ?
        ORDER BY 3 DESC, name",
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

/// `secure_delete` zeroes the rows in the file, and emptying the log removes their older copies.
/// That is done even if there was no session, so that a repeat finishes an interrupted deletion.
pub(super) fn delete(connection: &mut Connection, address: Address) -> Result<bool, Problem> {
    let db = connection.transaction()?;
    let sql = "DELETE FROM sessions WHERE tenant_digest = ? AND name_digest = ? RETURNING id";
    let found: Option<i64> = first(&db, sql, address.params(), |row| row.get(0))?;
    for table in ["commits", "checkpoints", "deliveries"] {
        db.execute(&format!("DELETE FROM {table} WHERE session = ?"), [found])?;
    }
    db.commit()?;
    empty_log(connection)?;
    Ok(found.is_some())
}

pub(super) fn empty_log(connection: &mut Connection) -> Result<(), Problem> {
    busy::retry(connection, |db| {
        let blocked = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        if blocked { Err(Problem::Busy) } else { Ok(()) }
    })
}
