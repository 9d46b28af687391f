//! A store in PostgreSQL, for workers on many machines. Each call is one statement, so no
//! transaction ever waits on a client.

mod database;
mod documents;
mod failure;
mod leases;
mod settings;
mod tls;

use std::{fmt, ops::Range, sync::Arc, time::Duration};

use async_trait::async_trait;
use eve_instr_model::{DeliveryId, Digest, TenantId, Timestamp};
use tokio_postgres::Row;

use self::{
    database::{Database, params},
    failure::Problem,
    leases::Leases,
    settings::Settings,
};
use crate::{
    Checkpoint, Commit, CommitKey, Document, DocumentKey, DocumentQuery, HistoryStore, Record,
    Revision, SessionKey, SessionLock, SessionSummary, StoreError, contract::column_number,
};

/// Keeps sessions in PostgreSQL, in tables named `eve_instr_*`.
///
/// A call borrows a connection from a pool for one round trip. While the server is away, as in a
/// restart, it keeps trying for 10 seconds before [`StoreError::Unavailable`].
pub struct PostgresStore {
    database: Arc<Database>,
    leases: Arc<Leases>,
}

impl PostgresStore {
    /// Connects to a `postgres://user:password@host/database` URL, and makes the tables if they are
    /// missing. The store works for as long as the current Tokio runtime does.
    ///
    /// Parameters include libpq's `sslmode` and `sslrootcert`, and `pool_size`, which is 10 unless
    /// given. `PGPASSWORD`, `PGSSLMODE` and `PGSSLROOTCERT` fill in what the URL leaves out.
    ///
    /// # Errors
    /// If the URL is malformed, the server cannot be reached or refuses, or the tables are in a
    /// newer format. No error holds the password.
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        let settings = Settings::parse(url, |name| std::env::var(name).ok());
        let settings = settings.map_err(|error| StoreError::Failed(error.into()))?;
        let database = Arc::new(Database::connect(settings).await?);
        Ok(Self { leases: Leases::start(database.clone()), database })
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("PostgresStore").field(&self.database.place()).finish()
    }
}

fn tenant_column(tenant: Option<&TenantId>) -> &[u8] {
    tenant.map_or("", TenantId::as_str).as_bytes()
}

fn digest_column(text: &str) -> Vec<u8> {
    Digest::of(text).as_ref().to_vec()
}

fn key_columns(key: &SessionKey) -> (&[u8], &[u8]) {
    (tenant_column(key.tenant.as_ref()), key.session.as_str().as_bytes())
}

/// The revision in a row's first two columns.
fn revision_in(row: &Row) -> Result<Revision, Problem> {
    Ok(Revision { number: number_in(row)?, key: key_in(row, 1)? })
}

fn key_in(row: &Row, column: usize) -> Result<CommitKey, Problem> {
    row.try_get::<_, &[u8]>(column)?.try_into().map(CommitKey).map_err(|_| Problem::Damaged)
}

fn text_in(row: &Row, column: usize) -> Result<Option<&str>, Problem> {
    let bytes: Option<&[u8]> = row.try_get(column)?;
    bytes.map(str::from_utf8).transpose().map_err(|_| Problem::Damaged)
}

fn number_in(row: &Row) -> Result<u64, Problem> {
    Ok(row.try_get::<_, i64>(0)?.cast_unsigned())
}

fn summary_in(row: &Row) -> Result<SessionSummary, Problem> {
    let name = text_in(row, 0)?.and_then(|name| name.parse().ok());
    Ok(SessionSummary {
        session: name.ok_or(Problem::Damaged)?,
        created: Timestamp(row.try_get(1)?),
        updated: Timestamp(row.try_get(2)?),
    })
}

#[async_trait]
impl HistoryStore for PostgresStore {
    async fn append(
        &self,
        key: &SessionKey,
        expected: Revision,
        commit: &Commit,
    ) -> Result<Revision, StoreError> {
        let (tenant, name) = key_columns(key);
        let revision = Revision { number: expected.number.saturating_add(1), key: commit.key };
        let deliveries: Vec<_> =
            commit.deliveries.iter().map(|id| id.as_str().as_bytes().to_vec()).collect();
        let lease = self.leases.token_for(key);
        let params: database::Params = params![
            tenant,
            name,
            column_number(expected.number),
            expected.key.0[..],
            commit.key.0[..],
            commit.at.0,
            commit.entries,
            deliveries,
            commit.checkpoint,
            lease
        ];
        if self.database.any(include_str!("append.sql"), params).await? {
            return Ok(revision);
        }
        let sql = "SELECT FROM eve_instr_commits WHERE number = $3 AND key = $4
            AND session = (SELECT id FROM eve_instr_sessions WHERE tenant = $1 AND name = $2)";
        let (number, commit_key) = (column_number(revision.number), commit.key.0.as_slice());
        match self.database.any(sql, params![tenant, name, number, commit_key]).await {
            Ok(true) => Ok(revision),
            Ok(false) => Err(StoreError::Conflict { session: key.session.clone() }),
            Err(error) => Err(failure::unconfirmed(error)),
        }
    }

    async fn revision(&self, key: &SessionKey) -> Result<Revision, StoreError> {
        let sql = "SELECT number, key FROM eve_instr_sessions WHERE tenant = $1 AND name = $2";
        let (tenant, name) = key_columns(key);
        let mut found = self.database.query(sql, params![tenant, name], revision_in).await?;
        Ok(found.pop().unwrap_or(Revision::NONE))
    }

    async fn read(&self, key: &SessionKey, numbers: Range<u64>) -> Result<Vec<Record>, StoreError> {
        let sql = "SELECT number, key, entries FROM eve_instr_commits
            WHERE session = (SELECT id FROM eve_instr_sessions WHERE tenant = $1 AND name = $2)
                AND number >= $3 AND number < $4
            ORDER BY number";
        let (tenant, name) = key_columns(key);
        let (start, end) = (column_number(numbers.start), column_number(numbers.end));
        let record =
            |row: &Row| Ok(Record { revision: revision_in(row)?, entries: row.try_get(2)? });
        self.database.query(sql, params![tenant, name, start, end], record).await
    }

    async fn checkpoint(&self, key: &SessionKey) -> Result<Option<Checkpoint>, StoreError> {
        let sql = "SELECT number, key, state FROM eve_instr_checkpoints
            WHERE session = (SELECT id FROM eve_instr_sessions WHERE tenant = $1 AND name = $2)";
        let (tenant, name) = key_columns(key);
        let checkpoint =
            |row: &Row| Ok(Checkpoint { revision: revision_in(row)?, state: row.try_get(2)? });
        Ok(self.database.query(sql, params![tenant, name], checkpoint).await?.pop())
    }

    async fn find_delivery(
        &self,
        key: &SessionKey,
        delivery: &DeliveryId,
    ) -> Result<Option<u64>, StoreError> {
        let sql = "SELECT number FROM eve_instr_deliveries WHERE delivery = $3
            AND session = (SELECT id FROM eve_instr_sessions WHERE tenant = $1 AND name = $2)";
        let ((tenant, name), delivery) = (key_columns(key), delivery.as_str().as_bytes());
        Ok(self.database.query(sql, params![tenant, name, delivery], number_in).await?.pop())
    }

    async fn list(&self, tenant: Option<&TenantId>) -> Result<Vec<SessionSummary>, StoreError> {
        let sql = "SELECT name, created, updated FROM eve_instr_sessions WHERE tenant = $1
            ORDER BY updated DESC, name";
        self.database.query(sql, params![tenant_column(tenant)], summary_in).await
    }

    async fn delete(&self, key: &SessionKey) -> Result<bool, StoreError> {
        let sql = "DELETE FROM eve_instr_sessions WHERE tenant = $1 AND name = $2 RETURNING id";
        let (tenant, name) = key_columns(key);
        self.database.any(sql, params![tenant, name]).await
    }

    async fn lock(&self, key: &SessionKey, wait: Duration) -> Result<SessionLock, StoreError> {
        self.leases.lock(key, wait).await
    }

    async fn document(&self, key: &DocumentKey) -> Result<Option<Document>, StoreError> {
        documents::read(&self.database, key).await
    }

    async fn put_document(
        &self,
        key: &DocumentKey,
        expected: Option<CommitKey>,
        document: &Document,
    ) -> Result<bool, StoreError> {
        documents::put(&self.database, key, expected, document).await
    }

    async fn list_documents(
        &self,
        query: &DocumentQuery,
    ) -> Result<Vec<(String, Document)>, StoreError> {
        documents::list(&self.database, query).await
    }

    async fn delete_document(&self, key: &DocumentKey) -> Result<bool, StoreError> {
        documents::delete(&self.database, key).await
    }
}
