//! The statements for documents.

use std::sync::Arc;

use async_trait::async_trait;
use eve_instr_model::Timestamp;
use tokio_postgres::Row;

use super::{
    PostgresStore,
    database::Database,
    digest_column,
    failure::PostgresError,
    key_in,
    params::{Params, params},
    tenant_column, text_in,
};
use crate::{
    CommitKey, Document, DocumentKey, DocumentQuery, DocumentStore, StoreError,
    columns::{column_number, digests_column, digests_in},
};

// $1 and $2 identify the document, and $3 to $7 are its fields. A retried write finds its own version already
// stored, and so succeeds again.
const CREATE: &str = "
    INSERT INTO eve_instr_documents AS document
        (tenant, name_digest, version, owner, updated, content, writers, name)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
    ON CONFLICT (tenant, name_digest) DO UPDATE SET version = $3 WHERE document.version = $3
    RETURNING 1";
const REPLACE: &str = "
    UPDATE eve_instr_documents
    SET version = $3, owner = $4, updated = $5, content = $6, writers = $7
    WHERE tenant = $1 AND name_digest = $2 AND version IN ($8, $3)
    RETURNING 1";

/// The document in a row's first five columns.
fn document_in(row: &Row) -> Result<Document, PostgresError> {
    Ok(Document {
        version: key_in(row, 0)?,
        owner: text_in(row, 1)?.map(String::from),
        updated: Timestamp(row.try_get(2)?),
        content: row.try_get(3)?,
        writers: digests_in(row.try_get(4)?),
    })
}

fn address(key: &DocumentKey) -> Params {
    params![tenant_column(key.tenant.as_ref()), digest_column(&key.name)]
}

/// A statement that writes the document, and returns a row unless it met a conflict.
pub(super) fn put(
    key: &DocumentKey,
    expected: Option<CommitKey>,
    Document { version, owner, writers, updated, content }: &Document,
) -> (&'static str, Params) {
    let (sql, last) = match &expected {
        Some(expected) => (REPLACE, &expected.0[..]),
        None => (CREATE, key.name.as_bytes()),
    };
    let mut params = address(key);
    params.extend(params![&version.0[..], owner.as_deref(), updated.0, &content[..]]);
    params.extend(params![digests_column(writers), last]);
    (sql, params)
}

pub(super) async fn delete(database: &Arc<Database>, key: &DocumentKey) -> Result<(), StoreError> {
    let sql = "DELETE FROM eve_instr_documents WHERE tenant = $1 AND name_digest = $2";
    database.any(sql, address(key)).await.map(drop)
}

#[async_trait]
impl DocumentStore for PostgresStore {
    async fn get(&self, key: &DocumentKey) -> Result<Option<Document>, StoreError> {
        let sql = "SELECT version, owner, updated, content, writers FROM eve_instr_documents
            WHERE tenant = $1 AND name_digest = $2";
        Ok(self.database.query(sql, address(key), document_in).await?.pop())
    }

    async fn list(&self, query: &DocumentQuery) -> Result<Vec<(String, Document)>, StoreError> {
        let sql = "SELECT version, owner, updated, content, writers, name FROM eve_instr_documents
            WHERE tenant = $1 AND name_digest > $2 ORDER BY name_digest LIMIT $3";
        let params = params![
            tenant_column(query.tenant.as_ref()),
            query.after.as_deref().map(digest_column).unwrap_or_default(),
            column_number(query.limit as u64)
        ];
        let named =
            |row: &Row| Ok((text_in(row, 5)?.unwrap_or_default().into(), document_in(row)?));
        self.database.query(sql, params, named).await
    }
}
