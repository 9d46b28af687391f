//! The connection pool, and the retries that carry a statement through a server restart.
//!
//! No setting or prepared statement outlives a transaction, since a transaction pooler may run the next
//! transaction on a different server connection.

use std::{sync::Arc, time::Duration};

use deadpool::managed::{
    Manager, Metrics, Object, Pool, PoolError, QueueMode, RecycleError, RecycleResult,
};
use futures_util::{TryFutureExt, future::join3};
use tokio::time::{Instant, timeout};
use tokio_postgres::{Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::{
    failure::PostgresError,
    params::{Param, Params},
    schema,
    settings::Settings,
};
use crate::{StoreError, retry::retry_unavailable};

/// How long a call keeps retrying while the server is unavailable.
const RETRY_WINDOW: Duration = Duration::from_secs(10);
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// The timeout for getting a pooled connection, and separately for a statement's response.
const ATTEMPT_LIMIT: Duration = Duration::from_secs(60);

/// Starts a transaction with the settings that the store needs. If the server's defaults would weaken
/// durability or turn a lost race into an error, every statement runs in such a transaction.
const BEGIN: &str = "
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SELECT set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') = 'off'";
const HAS_OTHER_DEFAULTS: &str = "
    SELECT WHERE current_setting('synchronous_commit') = 'off'
        OR current_setting('default_transaction_isolation') <> 'read committed'";

pub(super) struct Database {
    pool: Pool<Connector>,
    place: String,
}

impl Database {
    /// Connects and migrates the schema. Does not retry, so that a wrong address is reported at once.
    pub(super) async fn connect(settings: Settings) -> Result<Self, StoreError> {
        let Settings { config, tls, pool_size, place } = settings;
        let builder = Pool::builder(Connector { config, tls: MakeRustlsConnect::new(tls) });
        let pool = builder.max_size(pool_size.get()).queue_mode(QueueMode::Lifo).build();
        let database =
            Self { pool: pool.map_err(|error| StoreError::Failed(error.into()))?, place };
        database.set_up().await.map_err(|why| database.failed(why))?;
        Ok(database)
    }

    /// The host and the database, with nothing secret.
    pub(super) fn place(&self) -> &str {
        &self.place
    }

    pub(super) fn failed(&self, why: PostgresError) -> StoreError {
        let failure = format!("the PostgreSQL store at `{}` {why}", self.place).into();
        match why {
            PostgresError::Away(_) => StoreError::Unavailable(failure),
            _ => StoreError::Failed(failure),
        }
    }

    async fn set_up(&self) -> Result<(), PostgresError> {
        let client = &within(ATTEMPT_LIMIT, self.connection()).await?.client;
        if let Some(migration) = within(ATTEMPT_LIMIT, schema::migration(client)).await? {
            client.batch_execute(&migration).await?;
        }
        Ok(())
    }

    async fn connection(&self) -> Result<Object<Connector>, PostgresError> {
        self.pool.get().await.map_err(|error| match error {
            PoolError::Backend(problem) => problem,
            other => PostgresError::Away(other.to_string()),
        })
    }

    /// Runs a statement, and returns whether it produced any row.
    pub(super) async fn any(
        self: &Arc<Self>,
        sql: &'static str,
        params: Params,
    ) -> Result<bool, StoreError> {
        Ok(!self.query(sql, params, |_| Ok(())).await?.is_empty())
    }

    /// Runs a statement with retries, so the statement must be idempotent.
    pub(super) async fn query<T>(
        self: &Arc<Self>,
        sql: &'static str,
        params: Params,
        convert: impl Fn(&Row) -> Result<T, PostgresError>,
    ) -> Result<Vec<T>, StoreError> {
        let since = Instant::now();
        let rows = self
            .detached(|database| async move { database.with_retries(sql, &params, since).await });
        rows.await??.iter().map(|row| convert(row).map_err(|why| self.failed(why))).collect()
    }

    /// Runs `work` on its own task, so that a caller that is no longer polled cannot tie up a connection.
    pub(super) async fn detached<Work>(
        self: &Arc<Self>,
        work: impl FnOnce(Arc<Self>) -> Work,
    ) -> Result<Work::Output, StoreError>
    where
        Work: Future<Output: Send + 'static> + Send + 'static,
    {
        let running = AbortOnDropHandle::new(tokio::spawn(work(self.clone())));
        running.await.map_err(|error| StoreError::Unavailable(error.into()))
    }

    /// Runs a statement, and retries transient failures until [`RETRY_WINDOW`] has elapsed from `since`.
    pub(super) async fn with_retries(
        &self,
        sql: &'static str,
        params: &Params,
        since: Instant,
    ) -> Result<Vec<Row>, StoreError> {
        let attempt = || self.attempt(sql, params).map_err(|why| self.failed(why));
        retry_unavailable(since, RETRY_WINDOW, attempt).await
    }

    pub(super) async fn begin(&self) -> Result<Transaction, PostgresError> {
        let mut connection = within(ATTEMPT_LIMIT, self.connection()).await?;
        connection.waiting = true;
        let mut transaction = Transaction(connection);
        transaction.execute(BEGIN).await?;
        Ok(transaction)
    }

    async fn attempt(&self, sql: &'static str, params: &Params) -> Result<Vec<Row>, PostgresError> {
        let mut connection = within(ATTEMPT_LIMIT, self.connection()).await?;
        let rows = within(ATTEMPT_LIMIT, connection.query(sql, params)).await;
        if rows.is_err() {
            // Discard the connection: it may be hung, or its server may no longer be the primary.
            drop(Object::take(connection));
        }
        rows
    }
}

async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, PostgresError>>,
) -> Result<T, PostgresError> {
    timeout(limit, work)
        .await
        .map_err(|_| PostgresError::Away(format!("no answer in {limit:?}")))?
}

/// An open transaction. Dropping it closes the connection, and the server then rolls back.
pub(super) struct Transaction(Object<Connector>);

impl Transaction {
    pub(super) async fn query(
        &mut self,
        sql: &str,
        params: &Params,
    ) -> Result<Vec<Row>, PostgresError> {
        let params: Vec<_> = params.iter().map(Param::typed).collect();
        within(ATTEMPT_LIMIT, async { Ok(self.0.client.query_typed(sql, &params).await?) }).await
    }

    async fn execute(&mut self, sql: &str) -> Result<(), PostgresError> {
        within(ATTEMPT_LIMIT, async { Ok(self.0.client.batch_execute(sql).await?) }).await
    }

    pub(super) async fn commit(mut self) -> Result<(), PostgresError> {
        self.execute("COMMIT").await?;
        self.0.waiting = false;
        Ok(())
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if self.0.waiting {
            self.0.driver.abort();
        }
    }
}

struct Connection {
    client: Client,
    driver: tokio::task::AbortHandle,
    has_other_defaults: bool,
    /// Whether a statement has been sent and not answered, or a transaction is open.
    waiting: bool,
}

impl Connection {
    async fn query(&mut self, sql: &str, params: &Params) -> Result<Vec<Row>, PostgresError> {
        self.waiting = true;
        let params: Vec<_> = params.iter().map(Param::typed).collect();
        let (client, query) = (&self.client, self.client.query_typed(sql, &params));
        let rows = if self.has_other_defaults {
            // Pipelined: BEGIN, the query and COMMIT are all sent before any response is awaited.
            let (begun, rows, committed) =
                join3(client.batch_execute(BEGIN), query, client.batch_execute("COMMIT")).await;
            begun.and(rows).and_then(|rows| committed.map(|()| rows))
        } else {
            query.await
        };
        self.waiting = false;
        Ok(rows?)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // Unless aborted, the driver would keep its socket open until the pending statement was answered.
        if self.waiting {
            self.driver.abort();
        }
    }
}

struct Connector {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Manager for Connector {
    type Type = Connection;
    type Error = PostgresError;

    async fn create(&self) -> Result<Connection, PostgresError> {
        let limit = self.config.get_connect_timeout().copied().unwrap_or(CONNECT_LIMIT);
        let hosts = u32::try_from(self.config.get_hosts().len().max(1)).unwrap_or(u32::MAX);
        let mut config = self.config.clone();
        config.connect_timeout(limit);
        // The driver's `connect_timeout` fails over to the next host, but does not cover the handshake.
        within(limit.saturating_mul(hosts), async {
            // Without the box, a caller's future can nest deeper than the compiler allows.
            let (client, driver) = Box::pin(config.connect(self.tls.clone())).await?;
            let driver = tokio::spawn(driver).abort_handle();
            let has_other_defaults = !client.query_typed(HAS_OTHER_DEFAULTS, &[]).await?.is_empty();
            Ok(Connection { client, driver, has_other_defaults, waiting: false })
        })
        .await
    }

    async fn recycle(
        &self,
        connection: &mut Connection,
        _: &Metrics,
    ) -> RecycleResult<PostgresError> {
        if connection.waiting || connection.client.is_closed() {
            return Err(RecycleError::message("closed, or given up in mid-statement"));
        }
        Ok(())
    }
}
