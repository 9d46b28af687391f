//! The connection pool, the schema, and running a statement through a restart.

use std::{collections::HashMap, sync::Arc, time::Duration};

use deadpool::managed::{
    Manager, Metrics, Object, Pool, PoolError, QueueMode, RecycleError, RecycleResult,
};
use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::{Client, Config, Row, Statement, types::ToSql};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::{
    failure::{Problem, unconfirmed},
    settings::Settings,
};
use crate::StoreError;

pub(super) const FORMAT: i32 = 2;
/// How long a call keeps trying while the server is away.
const PATIENCE: Duration = Duration::from_secs(10);
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// For a free connection, and again for the answer.
const ATTEMPT_LIMIT: Duration = Duration::from_secs(60);

/// A server's defaults must not weaken durability, nor turn a lost race into an error.
const SESSION_SETTINGS: &str = "
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

/// Owned, since a statement runs on a task of its own.
pub(super) type Params = Vec<Box<dyn ToSql + Send + Sync>>;

macro_rules! params {
    ($($value:expr),* $(,)?) => { vec![$(Box::new($value.to_owned()) as Box<dyn tokio_postgres::types::ToSql + Send + Sync>),*] };
}
pub(super) use params;

pub(super) struct Database {
    pool: Pool<Connector>,
    place: String,
}

impl Database {
    /// Tries only once, so that a wrong address is reported at once.
    pub(super) async fn connect(settings: Settings) -> Result<Self, StoreError> {
        let Settings { config, tls, pool_size, place } = settings;
        let builder = Pool::builder(Connector { config, tls: MakeRustlsConnect::new(tls) });
        let pool = builder.max_size(pool_size.get()).queue_mode(QueueMode::Lifo).build();
        let database =
            Self { pool: pool.map_err(|error| StoreError::Failed(error.into()))?, place };
        within(ATTEMPT_LIMIT, database.set_up()).await.map_err(|why| why.at(&database.place))?;
        Ok(database)
    }

    /// The host and the database, with nothing secret.
    pub(super) fn place(&self) -> &str {
        &self.place
    }

    async fn set_up(&self) -> Result<(), Problem> {
        let client = &self.connection().await?.client;
        let missing = "SELECT WHERE to_regclass('eve_instr_format') IS NULL";
        if !client.query_typed(missing, &[]).await?.is_empty() {
            client.batch_execute(include_str!("format_1.sql")).await?;
        }
        let version = client.query_typed_one("SELECT max(version) FROM eve_instr_format", &[]);
        match version.await?.try_get(0)? {
            Some(FORMAT) => Ok(()),
            Some(1) => Ok(client.batch_execute(include_str!("format_2.sql")).await?),
            Some(format) if format > FORMAT => Err(Problem::Newer(format)),
            _ => Err(Problem::Damaged),
        }
    }

    async fn connection(&self) -> Result<Object<Connector>, Problem> {
        self.pool.get().await.map_err(|error| match error {
            PoolError::Backend(problem) => problem,
            other => Problem::Away(other.to_string()),
        })
    }

    /// Whether the statement gives any row.
    pub(super) async fn any(
        self: &Arc<Self>,
        sql: &'static str,
        params: Params,
    ) -> Result<bool, StoreError> {
        Ok(!self.query(sql, params, |_| Ok(())).await?.is_empty())
    }

    /// Runs a statement, which must be safe to repeat. It goes on while its caller is not polled, so
    /// that such a caller keeps no connection from the others.
    pub(super) async fn query<T>(
        self: &Arc<Self>,
        sql: &'static str,
        params: Params,
        convert: impl Fn(&Row) -> Result<T, Problem>,
    ) -> Result<Vec<T>, StoreError> {
        let database = self.clone();
        let running = tokio::spawn(async move { database.persist(sql, &params).await });
        let rows = AbortOnDropHandle::new(running).await;
        let rows = rows.map_err(|error| StoreError::Unavailable(error.into()))??;
        rows.iter().map(convert).collect::<Result<_, _>>().map_err(|why| why.at(&self.place))
    }

    async fn persist(&self, sql: &'static str, params: &Params) -> Result<Vec<Row>, StoreError> {
        let started = Instant::now();
        let mut repeated = false;
        loop {
            match self.attempt(sql, params).await {
                Ok(rows) => return Ok(rows),
                Err(Problem::Away(_)) if started.elapsed() < PATIENCE => repeated = true,
                Err(why) if repeated => return Err(unconfirmed(why.at(&self.place))),
                Err(why) => return Err(why.at(&self.place)),
            }
            sleep((started.elapsed() / 4).max(Duration::from_millis(10))).await;
        }
    }

    async fn attempt(&self, sql: &'static str, params: &Params) -> Result<Vec<Row>, Problem> {
        let mut connection = within(ATTEMPT_LIMIT, self.connection()).await?;
        let rows = within(ATTEMPT_LIMIT, connection.query(sql, params)).await;
        if rows.is_err() {
            // It may hang, or lead to a server that is no longer the primary.
            drop(Object::take(connection));
        }
        rows
    }
}

async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Problem>>,
) -> Result<T, Problem> {
    timeout(limit, work).await.map_err(|_| Problem::Away(format!("no answer in {limit:?}")))?
}

struct Connection {
    client: Client,
    statements: HashMap<&'static str, Statement>,
    driver: tokio::task::AbortHandle,
    /// Whether a statement has been sent and not answered.
    waiting: bool,
}

impl Connection {
    async fn query(&mut self, sql: &'static str, params: &Params) -> Result<Vec<Row>, Problem> {
        self.waiting = true;
        if !self.statements.contains_key(sql) {
            self.statements.insert(sql, self.client.prepare(sql).await?);
        }
        let params: Vec<_> = params.iter().map(|param| &**param as _).collect();
        let rows = self.client.query(&self.statements[sql], &params).await;
        self.waiting = false;
        Ok(rows?)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // Left alone, the driver would keep its socket until that answer came.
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
    type Error = Problem;

    async fn create(&self) -> Result<Connection, Problem> {
        let limit = self.config.get_connect_timeout().copied().unwrap_or(CONNECT_LIMIT);
        let hosts = u32::try_from(self.config.get_hosts().len().max(1)).unwrap_or(u32::MAX);
        let mut config = self.config.clone();
        config.connect_timeout(limit);
        // The driver's own limit moves on to the next host, but does not cover the handshake.
        within(limit.saturating_mul(hosts), async {
            let (client, driver) = config.connect(self.tls.clone()).await?;
            let driver = tokio::spawn(driver).abort_handle();
            client.batch_execute(SESSION_SETTINGS).await?;
            Ok(Connection { client, statements: HashMap::new(), driver, waiting: false })
        })
        .await
    }

    async fn recycle(&self, connection: &mut Connection, _: &Metrics) -> RecycleResult<Problem> {
        if connection.waiting || connection.client.is_closed() {
            return Err(RecycleError::message("closed, or given up in mid-statement"));
        }
        Ok(())
    }
}
