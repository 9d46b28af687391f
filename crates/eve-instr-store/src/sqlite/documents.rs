//! The statements for documents.

use eve_instr_model::{Digest, Timestamp};
use rusqlite::{Connection, Row};

use super::{
    failure::SqliteError,
    statement::{HashedKey, all, execute, first, tenant_digest},
};
use crate::{
    CommitKey, Document, DocumentKey, DocumentQuery,
    columns::{column_number, digests_column, digests_in},
};

/// The document in a row's first five columns.
fn document_in(row: &Row<'_>) -> rusqlite::Result<Document> {
    Ok(Document {
        version: CommitKey(row.get(0)?),
        owner: row.get(1)?,
        updated: Timestamp(row.get(2)?),
        content: row.get(3)?,
        writers: digests_in(row.get_ref(4)?.as_blob()?),
    })
}

pub(super) fn read(db: &Connection, key: &DocumentKey) -> Result<Option<Document>, SqliteError> {
    let sql = "SELECT version, owner, updated, content, writers FROM documents
        WHERE tenant_digest = ? AND name_digest = ?";
    first(db, sql, HashedKey::of_document(key).params(), document_in)
}

/// Writes `document` over the `expected` version, and returns whether it is now the stored version.
pub(super) fn put(
    db: &Connection,
    key: &DocumentKey,
    expected: Option<CommitKey>,
    Document { version, owner, writers, updated, content }: &Document,
) -> Result<bool, SqliteError> {
    let stored = read(db, key)?.map(|document| document.version);
    if stored != expected {
        return Ok(stored == Some(*version));
    }
    let address = HashedKey::of_document(key);
    let (tenant, name) = address.params();
    let row =
        (tenant, name, &key.name, owner, version.0, updated.0, content, digests_column(writers));
    execute(db, "REPLACE INTO documents VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)?;
    Ok(true)
}

pub(super) fn list(
    db: &Connection,
    DocumentQuery { tenant, after, limit }: &DocumentQuery,
) -> Result<Vec<(String, Document)>, SqliteError> {
    let sql = "SELECT version, owner, updated, content, writers, name FROM documents
        WHERE tenant_digest = ? AND name_digest > ? ORDER BY name_digest LIMIT ?";
    let (tenant, after) = (tenant_digest(tenant.as_ref()), after.as_ref().map(Digest::of));
    let params = (
        tenant.as_ref(),
        after.as_ref().map_or(&[][..], Digest::as_ref),
        column_number(*limit as u64),
    );
    all(db, sql, params, |row| Ok((row.get(5)?, document_in(row)?)))
}

pub(super) fn delete(db: &Connection, key: &DocumentKey) -> Result<(), SqliteError> {
    let sql = "DELETE FROM documents WHERE tenant_digest = ? AND name_digest = ?";
    execute(db, sql, HashedKey::of_document(key).params())
}
