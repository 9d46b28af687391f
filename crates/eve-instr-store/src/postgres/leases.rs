//! Turn locks between machines: rows that expire, by the server's clock, unless they are renewed.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    sync::oneshot,
    time::{Instant, sleep},
};

use super::{
    batch::{Batcher, SqlFunctionCall},
    database::Database,
    keyed,
    params::{Param, params},
};
use crate::{CommitKey, LocalLocks, SessionKey, SessionLock, StoreError};

const HEARTBEAT: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(25);

// Like the SQL functions that take and release leases, these statements turn off `synchronous_commit`. In the
// first two, $1 and $2 identify the session and $3 is the caller's token.

/// Claims the one next-in-line slot, so that a holder that releases and relocks cannot starve a waiter.
const QUEUE: &str = "
    UPDATE eve_instr_leases SET next_holder = $3, next_expires = now() + interval '1 s'
    WHERE tenant = $1 AND name = $2 AND holder <> $3
        AND (next_holder IS NULL OR next_holder = $3 OR next_expires < now())
    RETURNING set_config('synchronous_commit', 'off', true)";
const LEAVE_QUEUE: &str = "
    UPDATE eve_instr_leases SET next_holder = NULL
    WHERE tenant = $1 AND name = $2 AND next_holder = $3
    RETURNING set_config('synchronous_commit', 'off', true)";
/// Renews the leases of all the tokens in $1, and deletes leases that expired over an hour ago. Locks rows in
/// the same order as `eve_instr_take` and `eve_instr_release`, to avoid deadlocks.
const RENEW: &str = "
    WITH renewed AS (
        UPDATE eve_instr_leases SET expires = eve_instr_lease_end() WHERE (tenant, name) IN (
            SELECT tenant, name FROM eve_instr_leases WHERE holder = ANY ($1)
            ORDER BY tenant, name FOR UPDATE
        )
    ), swept AS (
        DELETE FROM eve_instr_leases WHERE (tenant, name) IN (
            SELECT tenant, name FROM eve_instr_leases
            WHERE expires < now() - interval '1 h' AND holder <> ALL ($1) FOR UPDATE SKIP LOCKED
        )
    )
    SELECT set_config('synchronous_commit', 'off', true)";

type LeaseToken = Vec<u8>;

pub(super) struct Leases {
    database: Arc<Database>,
    takes: Arc<Batcher>,
    releases: Arc<Batcher>,
    held: Mutex<HashMap<SessionKey, LeaseToken>>,
    local: LocalLocks,
    runtime: Handle,
}

impl Leases {
    pub(super) fn start(database: Arc<Database>) -> Arc<Self> {
        let leases = Arc::new(Self {
            takes: Batcher::new(&database, "SELECT * FROM eve_instr_take($1, $2, $3)"),
            releases: Batcher::new(&database, "SELECT * FROM eve_instr_release($1, $2, $3)"),
            database,
            held: Mutex::default(),
            local: LocalLocks::default(),
            runtime: Handle::current(),
        });
        leases.runtime.spawn(heartbeat(Arc::downgrade(&leases)));
        leases
    }

    /// The token with which this store took the session's lease, which it may since have lost.
    pub(super) fn token_for(&self, key: &SessionKey) -> Option<LeaseToken> {
        self.held.lock().get(key).cloned()
    }

    pub(super) async fn lock(
        self: &Arc<Self>,
        key: &SessionKey,
        wait: Duration,
    ) -> Result<SessionLock, StoreError> {
        let started = Instant::now();
        let request = LeaseRequest {
            _local: self.local.lock(key, wait).await?,
            leases: self.clone(),
            key: key.clone(),
            token: CommitKey::random().0.into(),
        };
        // Runs on its own task, so that a cancelled caller never leaves a lease half taken.
        let (sender, receiver) = oneshot::channel();
        self.runtime.spawn(async move {
            let taken = request.contend(|| started.elapsed() >= wait || sender.is_closed()).await;
            let outcome = taken.map(|taken| taken.then(|| request.into_lock()));
            // If the caller is gone, the failed send drops the lock, which releases the lease.
            let _ = sender.send(outcome);
        });
        let lock = receiver.await.map_err(|error| StoreError::Unavailable(error.into()))??;
        lock.ok_or_else(|| StoreError::Busy { session: key.session.clone(), waited: wait })
    }
}

async fn heartbeat(leases: Weak<Leases>) {
    loop {
        sleep(HEARTBEAT).await;
        let Some(leases) = leases.upgrade() else { return };
        let tokens: Vec<_> = leases.held.lock().values().cloned().map(Some).collect();
        if !tokens.is_empty()
            && let Err(error) = leases.database.any(RENEW, vec![Param::BytesArray(tokens)]).await
        {
            tracing::warn!(error = &error as &dyn std::error::Error, "could not renew turn locks");
        }
    }
}

/// One sender's request for a session's lease. A store has one at a time for each session.
struct LeaseRequest {
    leases: Arc<Leases>,
    key: SessionKey,
    token: LeaseToken,
    _local: SessionLock,
}

impl LeaseRequest {
    async fn run(&self, sql: &'static str) -> Result<bool, StoreError> {
        self.leases.database.any(sql, keyed(&self.key, params![&self.token[..]])).await
    }

    async fn call(&self, function: &Arc<Batcher>) -> Result<bool, StoreError> {
        Ok(!function
            .call(SqlFunctionCall::new(&self.key, params![&self.token[..]]))
            .await?
            .is_empty())
    }

    async fn contend(&self, give_up: impl Fn() -> bool) -> Result<bool, StoreError> {
        while !self.call(&self.leases.takes).await? {
            if give_up() {
                self.run(LEAVE_QUEUE).await?;
                // The holder may have handed the lease to this waiter just before it left the queue.
                return self.call(&self.leases.takes).await;
            }
            let next_in_line = self.run(QUEUE).await?;
            sleep(if next_in_line { POLL } else { POLL * 4 }).await;
        }
        Ok(true)
    }

    fn into_lock(self) -> SessionLock {
        self.leases.held.lock().insert(self.key.clone(), self.token.clone());
        let runtime = self.leases.runtime.clone();
        // Releasing or dropping the lock closes the channel, which wakes this task. Only a release awaits it.
        let (guard, given_up) = oneshot::channel::<()>();
        let released = runtime.spawn(async move {
            let _ = given_up.await;
            self.leases.held.lock().remove(&self.key);
            if let Err(error) = self.call(&self.leases.releases).await {
                let error = &error as &dyn std::error::Error;
                tracing::warn!(error, "could not release a turn lock, which will expire");
            }
        });
        SessionLock::with_release(guard, |guard| async move {
            drop(guard);
            let _ = released.await;
        })
    }
}
