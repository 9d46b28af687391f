//! Cancelling a turn through the store, so that the turn's process need not be known.

use eve_instr_model::journal::{Ending, Entry};
use eve_instr_store::StoreError;
use tokio::time::Instant;

use crate::{
    Error, Session,
    journal::{SessionLog, SessionWatch, release_lock},
};

/// Ends the open turn directly if the session is unlocked, and otherwise asks the lock's holder to end it.
pub(crate) async fn cancel(session: &Session) -> Result<bool, Error> {
    let (started, limit) = (Instant::now(), session.shared.options.lock_timeout());
    let mut watch = SessionWatch::new(session.journal(), &session.key);
    // The number of the turn that was found open. A later turn is left alone.
    let mut target = None;
    loop {
        // A request that is queued in this runtime counts as holding the lock.
        let lock = match session.shared.queues.has_requests(&session.key) {
            true => None,
            false => session.journal().try_lock(&session.key).await?,
        };
        let mut log = SessionLog::open(session).await?;
        let state = log.state();
        let open = state.open_turn().map(|_| state.turns);
        target = target.or(open);
        let mut outcome = None;
        if open != target || (open.is_none() && lock.is_some()) {
            let ended = state.view.turns().find(|turn| Some(turn.number) == target);
            outcome = Some(ended.is_some_and(|turn| turn.ending == Some(Ending::Cancelled)));
        } else if lock.is_some() {
            log.draft.end_turn(Ending::Cancelled);
            outcome = Some(true);
        } else if open.is_some() && !state.is_cancel_requested() {
            log.draft.stage(Entry::CancelRequested);
        }
        let mut committed = log.commit().await;
        if let Some(lock) = lock {
            committed = release_lock(lock, committed).await;
        }
        match (committed, outcome) {
            // Another writer committed first, so read the session again.
            (Err(Error::Store(StoreError::Conflict { .. })), _) => {}
            (Err(error), _) => return Err(error),
            (Ok(()), Some(was_cancelled)) => return Ok(was_cancelled),
            // Wait for the lock's holder. If no turn is open, its resolvers may be about to start a turn.
            (Ok(()), None) => watch.pause().await,
        }
        if started.elapsed() > limit {
            return Err(StoreError::Busy { session: session.id().clone(), waited: limit }.into());
        }
    }
}
