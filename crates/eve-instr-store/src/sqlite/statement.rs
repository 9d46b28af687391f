//! Helpers for all statements: hashed row keys, and running a cached statement.

use eve_instr_model::{Digest, Hasher, TenantId};
use rusqlite::{Connection, OptionalExtension, Params, Row};

use super::failure::SqliteError;
use crate::{CommitKey, DocumentKey, ListedTenant, Revision, SessionKey};

/// The key of a session or a document as the indexes hold it.
#[derive(Clone, Copy)]
pub(super) struct HashedKey {
    tenant: Digest,
    name: Digest,
}

impl HashedKey {
    pub(super) fn new(tenant: Digest, name: &str) -> Self {
        Self { tenant, name: Digest::of(name) }
    }

    pub(super) fn of(key: &SessionKey) -> Self {
        Self::new(tenant_digest(key.tenant.as_ref()), key.session.as_str())
    }

    pub(super) fn of_document(key: &DocumentKey) -> Self {
        Self::new(tenant_digest(key.tenant.as_ref()), &key.name)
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

pub(super) fn transaction<T>(
    connection: &mut Connection,
    job: impl FnOnce(&Connection) -> Result<T, SqliteError>,
) -> Result<T, SqliteError> {
    let db = connection.transaction()?;
    let outcome = job(&db)?;
    db.commit()?;
    Ok(outcome)
}

pub(super) fn execute(db: &Connection, sql: &str, params: impl Params) -> Result<(), SqliteError> {
    db.prepare_cached(sql)?.execute(params)?;
    Ok(())
}

pub(super) fn first<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    convert: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
) -> Result<Option<T>, SqliteError> {
    Ok(db.prepare_cached(sql)?.query_row(params, convert).optional()?)
}

pub(super) fn all<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    convert: impl FnMut(&Row<'_>) -> Result<T, SqliteError>,
) -> Result<Vec<T>, SqliteError> {
    let mut statement = db.prepare_cached(sql)?;
    statement.query_and_then(params, convert)?.collect()
}

/// The revision in a row's first two columns.
pub(super) fn revision_in(row: &Row<'_>) -> rusqlite::Result<Revision> {
    Ok(Revision { number: row.get::<_, i64>(0)?.cast_unsigned(), key: CommitKey(row.get(1)?) })
}

/// The session's id and revision.
pub(super) fn head(
    db: &Connection,
    address: HashedKey,
) -> Result<Option<(i64, Revision)>, SqliteError> {
    let sql = "SELECT last_number, last_key, id FROM sessions WHERE tenant_digest = ? AND name_digest = ?";
    first(db, sql, address.params(), |row| Ok((row.get(2)?, revision_in(row)?)))
}
