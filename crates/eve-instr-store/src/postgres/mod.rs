//! A store in PostgreSQL, for workers on many machines. Each call but an import is one statement, so
//! no transaction waits on a client.

mod appends;
mod batch;
mod database;
mod documents;
mod failure;
mod index;
mod leases;
mod params;
mod schema;
mod settings;
mod tls;

use std::{fmt, ops::Range, sync::Arc, time::Duration};

use async_trait::async_trait;
use eve_instr_model::{DeliveryId, Digest, TenantId, Timestamp};
use futures_util::future::try_join_all;
use tokio_postgres::Row;

use self::{
    batch::{Batcher, SqlFunctionCall},
    database::Database,
    failure::PostgresError,
    leases::Leases,
    params::{Params, params},
    settings::Settings,
};
use crate::{
    Append, Checkpoint, CommitKey, Deletion, DocumentStore, HistoryStore, IndexQuery,
    ListedSession, ListedTenant, Record, Revision, SessionKey, SessionLock, SessionSummary,
    StoreError, Write,
    columns::{SharedTextSplice, column_number, join},
};

/// Keeps sessions in PostgreSQL, in tables named `eve_instr_*`.
///
/// A call takes one round trip, which concurrent calls of the same kind share. The store works behind a
/// transaction pooler. While the server is unavailable, as in a restart, a call retries for 10 seconds and
/// then fails with [`StoreError::Unavailable`].
pub struct PostgresStore {
    database: Arc<Database>,
    leases: Arc<Leases>,
    revisions: Arc<Batcher>,
    reads: Arc<Batcher>,
    appends: Arc<Batcher>,
    deletes: Arc<Batcher>,
}

impl PostgresStore {
    /// Whether `text` starts with a scheme that [`connect`](Self::connect) accepts.
    pub fn is_url(text: &str) -> bool {
        settings::after_scheme(text).is_some()
    }

    /// Connects to a `postgres://user:password@host/database` URL, and makes the tables if they are
    /// missing. The store works for as long as the current Tokio runtime does.
    ///
    /// Parameters include libpq's `sslmode` and `sslrootcert`, and `pool_size`, which is 10 unless
    /// given. libpq's variables, such as `PGUSER` and `PGPASSWORD`, fill in what the URL leaves out.
    ///
    /// # Errors
    /// If the URL is malformed, the server cannot be reached or refuses, or the tables are in a
    /// newer format. No error holds the password.
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        let settings = Settings::parse(url, |name| std::env::var(name).ok());
        let settings = settings.map_err(|reason| {
            StoreError::Failed(format!("the PostgreSQL URL cannot be used: {reason}").into())
        })?;
        let database = Arc::new(Database::connect(settings).await?);
        Ok(Self {
            leases: Leases::start(database.clone()),
            revisions: Batcher::new(&database, "SELECT * FROM eve_instr_revisions($1, $2)"),
            reads: Batcher::new(&database, "SELECT * FROM eve_instr_read($1, $2, $3, $4)"),
            appends: Batcher::new(&database, appends::APPEND),
            deletes: Batcher::new(&database, "SELECT * FROM eve_instr_delete($1, $2, $3, $4)"),
            database,
        })
    }

    async fn add_commits(&self, append: &Append) -> Result<(), StoreError> {
        let call = appends::call(append, self.leases.token_for(&append.session))?;
        if !self.appends.call(call).await?.is_empty() {
            return Ok(());
        }
        // An earlier attempt may have stored the commits.
        let sql = "SELECT FROM eve_instr_commits WHERE number = $3 AND key = $4
            AND session = (SELECT id FROM eve_instr_sessions WHERE tenant = $1 AND name = $2)";
        let revision = append.revision();
        let params = params![column_number(revision.number), &revision.key.0[..]];
        match self.database.any(sql, keyed(&append.session, params)).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(append.conflict()),
            // If this check fails, the commits may still have been stored, which `Failed` would deny.
            Err(StoreError::Failed(cause)) => Err(StoreError::Unavailable(cause)),
            Err(error) => Err(error),
        }
    }

    /// Applies one deletion, and returns whether the session or document is now absent.
    async fn delete_one(&self, deletion: &Deletion) -> Result<bool, StoreError> {
        match deletion {
            Deletion::Session(key, expected) => {
                let revision = params![column_number(expected.number), &expected.key.0[..]];
                let rows = self.deletes.call(SqlFunctionCall::new(key, revision)).await?;
                let is_gone = rows.first().map_or(Ok(true), |row| row.try_get(0));
                is_gone.map_err(|why| self.database.failed(why.into()))
            }
            Deletion::Document(key) => documents::delete(&self.database, key).await.map(|()| true),
        }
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

/// The tenant and the name of the session, and then `rest`.
fn keyed(key: &SessionKey, rest: Params) -> Params {
    let mut all = params![tenant_column(key.tenant.as_ref()), key.session.as_str().as_bytes()];
    all.extend(rest);
    all
}

/// The revision in a row's first two columns.
fn revision_in(row: &Row) -> Result<Revision, PostgresError> {
    Ok(Revision { number: number_in(row)?, key: key_in(row, 1)? })
}

fn key_in(row: &Row, column: usize) -> Result<CommitKey, PostgresError> {
    row.try_get::<_, &[u8]>(column)?.try_into().map(CommitKey).map_err(|_| PostgresError::Damaged)
}

fn text_in(row: &Row, column: usize) -> Result<Option<&str>, PostgresError> {
    let bytes: Option<&[u8]> = row.try_get(column)?;
    bytes.map(str::from_utf8).transpose().map_err(|_| PostgresError::Damaged)
}

fn number_in(row: &Row) -> Result<u64, PostgresError> {
    Ok(row.try_get::<_, i64>(0)?.cast_unsigned())
}

/// Joins rows into commits. The rows of a commit's splices come before the commit's own row.
fn records_in(rows: &[Row]) -> Result<Vec<Record>, PostgresError> {
    let (mut records, mut splices) = (Vec::new(), Vec::new());
    for row in rows {
        let bytes = row.try_get::<_, Option<&[u8]>>(2)?.unwrap_or_default();
        if let Some(offset) = row.try_get(3)? {
            splices.push(SharedTextSplice { offset, text: bytes });
        } else {
            let entries = join(bytes.into(), &std::mem::take(&mut splices));
            records.push(Record { revision: revision_in(row)?, entries });
        }
    }
    Ok(records)
}

#[async_trait]
impl HistoryStore for PostgresStore {
    async fn append(&self, write: Write) -> Result<(), StoreError> {
        match write {
            Write::Commits(append) => self.add_commits(&append).await,
            Write::Index(updates) => index::update(&self.database, &updates).await,
            Write::Document { key, expected, document } => {
                let (sql, params) = documents::put(&key, expected, &document);
                let is_stored = self.database.any(sql, params).await?;
                is_stored.then_some(()).ok_or(StoreError::DocumentConflict(key.name))
            }
            Write::Import(items) => {
                let import =
                    |database: Arc<_>| async move { appends::all_or_none(&database, items).await };
                self.database.detached(import).await?
            }
        }
    }

    async fn delete(&self, deletions: &[Deletion]) -> Result<Vec<bool>, StoreError> {
        let deleting: Vec<_> = deletions.iter().map(|deletion| self.delete_one(deletion)).collect();
        try_join_all(deleting).await
    }

    async fn revision(&self, key: &SessionKey) -> Result<Revision, StoreError> {
        let rows = self.revisions.call(SqlFunctionCall::new(key, Vec::new())).await?;
        rows.first()
            .map_or(Ok(Revision::NONE), revision_in)
            .map_err(|why| self.database.failed(why))
    }

    async fn read(&self, key: &SessionKey, numbers: Range<u64>) -> Result<Vec<Record>, StoreError> {
        let numbers = params![column_number(numbers.start), column_number(numbers.end)];
        let rows = self.reads.call(SqlFunctionCall::new(key, numbers)).await?;
        records_in(&rows).map_err(|why| self.database.failed(why))
    }

    async fn checkpoint(&self, key: &SessionKey) -> Result<Option<Checkpoint>, StoreError> {
        let sql = "
            WITH own AS (
                SELECT * FROM eve_instr_checkpoints
                WHERE session = (SELECT id FROM eve_instr_sessions WHERE tenant = $1 AND name = $2)
            )
            SELECT number, key, state, NULL FROM own
            UNION ALL
            SELECT own.number, NULL, (SELECT content FROM eve_instr_texts WHERE id = text), start
            FROM own JOIN eve_instr_splices AS splice USING (session) WHERE splice.number = 0
            ORDER BY 4";
        let rows = self.database.query(sql, keyed(key, params![]), |row| Ok(row.clone())).await?;
        let found = records_in(&rows).map_err(|why| self.database.failed(why))?.pop();
        Ok(found.map(|Record { revision, entries }| Checkpoint { revision, state: entries }))
    }

    async fn find_delivery(
        &self,
        key: &SessionKey,
        delivery: &DeliveryId,
    ) -> Result<Option<u64>, StoreError> {
        let sql = "SELECT number FROM eve_instr_deliveries WHERE delivery = $3
            AND session = (SELECT id FROM eve_instr_sessions WHERE tenant = $1 AND name = $2)";
        let params = keyed(key, params![delivery.as_str().as_bytes()]);
        Ok(self.database.query(sql, params, number_in).await?.pop())
    }

    async fn summary(&self, key: &SessionKey) -> Result<Option<SessionSummary>, StoreError> {
        let sql = "SELECT created, updated FROM eve_instr_sessions WHERE tenant = $1 AND name = $2";
        let summary = |row: &Row| {
            let (created, updated) = (Timestamp(row.try_get(0)?), Timestamp(row.try_get(1)?));
            Ok(SessionSummary { session: key.session.clone(), created, updated })
        };
        Ok(self.database.query(sql, keyed(key, params![]), summary).await?.pop())
    }

    async fn find(&self, query: &IndexQuery) -> Result<Vec<ListedSession>, StoreError> {
        index::find(&self.database, query).await
    }

    async fn tenants(
        &self,
        after: Option<&ListedTenant>,
        limit: usize,
    ) -> Result<Vec<ListedTenant>, StoreError> {
        index::tenants(&self.database, after, limit).await
    }

    async fn lock(&self, key: &SessionKey, wait: Duration) -> Result<SessionLock, StoreError> {
        self.leases.lock(key, wait).await
    }

    fn documents(&self) -> Option<&dyn DocumentStore> {
        Some(self)
    }
}
