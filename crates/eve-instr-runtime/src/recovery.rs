//! Resuming the turns that a stopped process left open.

use eve_instr_model::{SessionId, TenantId};
use eve_instr_store::TurnStatus;
use futures_util::future::join_all;
use tokio::sync::Semaphore;

use crate::{
    Error, Outcome, RunningTurn, Runtime, Session, SessionQuery, SessionStatus,
    journal::{SessionLog, SessionWatch},
    rules::opening,
    turn,
};

/// The most turns that one recovery reads or runs at once.
const CONCURRENT_TURNS: usize = 32;

/// An interrupted turn that [`Runtime::recover`] tried to resume.
#[derive(Debug)]
#[non_exhaustive]
pub struct RecoveredTurn {
    /// The tenant, if the session belongs to one.
    pub tenant: Option<TenantId>,
    /// The session whose open turn was recovered.
    pub session: SessionId,
    /// How the turn stopped.
    pub outcome: Result<Outcome, Error>,
}

impl Runtime {
    /// Resumes each turn, in all tenants, that is open now and is still open once its lock is acquired.
    ///
    /// A turn that another process holds is watched until it ends or that process dies, so run this
    /// concurrently with serving requests. It never reopens a turn that has ended, and skips a turn that only
    /// waits for answers. A [`shutdown`](Self::shutdown) ends the watching.
    ///
    /// A turn that came with secrets or headers stays open, and is reported as
    /// [`Error::CredentialsMissing`].
    pub async fn recover(&self) -> Result<Vec<RecoveredTurn>, Error> {
        // Include parked turns: one waiting call parks a turn, though another may have been running.
        let query = SessionQuery::default().statuses(SessionStatus::OPEN).limit(usize::MAX);
        let found = self.find_sessions_of_all_tenants(&query).await?.sessions;
        let room = &Semaphore::new(CONCURRENT_TURNS);
        let recovering = found.into_iter().map(|found| async move {
            // Skip a tenant whose id is unknown. Format 1 stored only its digest, until its next use.
            let session = self.tenant_or_none(found.tenant.id().ok()?).session(found.session);
            let outcome = match recover(&session, found.turns, room).await {
                Err(Error::NothingToResume(_) | Error::NotFound(_) | Error::ShuttingDown) => {
                    return None;
                }
                outcome => outcome,
            };
            Some(RecoveredTurn {
                tenant: session.key.tenant,
                session: session.key.session,
                outcome,
            })
        });
        Ok(join_all(recovering).await.into_iter().flatten().collect())
    }
}

/// Resumes one turn. It waits outside the queue, so watching a live turn blocks neither senders nor shutdown.
async fn recover(session: &Session, turn: u64, room: &Semaphore) -> Result<Outcome, Error> {
    let (journal, key) = (session.journal(), &session.key);
    let mut watch = SessionWatch::new(journal, key);
    loop {
        let permit = room.acquire().await;
        let log = SessionLog::open_existing(session).await?;
        drop(permit);
        if log.state().turns != turn || !log.state().has_runnable_turn() {
            return Err(Error::NothingToResume(session.id().clone()));
        }
        if session.shared.queues.is_closed() {
            return Err(Error::ShuttingDown);
        }
        if journal.status(key, log.revision, TurnStatus::Open).await? != SessionStatus::Running {
            break;
        }
        watch.pause().await;
    }
    let _permit = room.acquire().await;
    RunningTurn::spawn(session, async |session, ticket, observer| {
        turn::carry_on(&session, ticket, Vec::new(), observer, opening::recover).await
    })
    .await
}
