//! What became of a delivery id that a session has met before.

use std::sync::Arc;

use eve_instr_model::{
    DeliveryId,
    journal::{Ending, Entry, TurnStart},
};

use super::{Log, Reader, retrying};
use crate::{Delivery, Error, FinalReply};

pub(super) enum Earlier {
    /// The turn finished.
    Completed(FinalReply),
    /// The turn was interrupted, or is parked.
    Open(Arc<TurnStart>),
    /// The turn failed after a reply, and nothing has happened since.
    KeptSteps(Arc<TurnStart>),
    /// The turn failed and left nothing in history.
    Withdrawn(Arc<TurnStart>),
}

/// The stored record of the latest turn with one delivery id.
struct Attempt {
    start: Arc<TurnStart>,
    reply: Option<FinalReply>,
    ending: Option<Ending>,
}

pub(super) async fn find(log: &Log, delivery: &Delivery) -> Result<Option<Earlier>, Error> {
    let Some(id) = &delivery.id else { return Ok(None) };
    let Some(Attempt { start, reply, ending }) = latest_attempt(log, id).await? else {
        return Ok(None);
    };
    if start.input != delivery.text || start.caller != delivery.caller {
        return Err(Error::DeliveryMismatch(id.clone()));
    }
    let is_latest = log.state().turn.as_ref().is_some_and(|turn| turn.start.id == start.id);
    Ok(Some(match (ending, reply) {
        (None, _) => Earlier::Open(start),
        (Some(Ending::Completed), Some(reply)) => Earlier::Completed(reply),
        (Some(_), None) => Earlier::Withdrawn(start),
        (Some(_), Some(_)) if is_latest => Earlier::KeptSteps(start),
        (Some(_), Some(_)) => return Err(Error::DeliverySuperseded(id.clone())),
    }))
}

async fn latest_attempt(log: &Log, id: &DeliveryId) -> Result<Option<Attempt>, Error> {
    let (store, key) = (log.session.store(), &log.session.key);
    let Some(first) = retrying(|| store.find_delivery(key, id)).await? else { return Ok(None) };
    let mut reader = Reader::new(store, key, first);
    let mut attempt: Option<Attempt> = None;
    let mut in_attempt = false;
    // A fork holds many turns in one commit, so each commit is read to its end.
    while let Some((_, entries)) = reader.next().await? {
        for entry in entries {
            match (entry, attempt.as_mut().filter(|_| in_attempt)) {
                (Entry::TurnStarted(start), _) => {
                    in_attempt = start.delivery.as_ref() == Some(id);
                    if in_attempt {
                        attempt = Some(Attempt { start, reply: None, ending: None });
                    }
                }
                (Entry::Replied { message, truncated, .. }, Some(attempt)) => {
                    let (turn, text) = (attempt.start.id.clone(), message.text().into_owned());
                    attempt.reply = Some(FinalReply { turn, text, truncated, repeated: true });
                }
                (Entry::TurnEnded(ending), Some(attempt)) => attempt.ending = Some(ending),
                (Entry::TurnReopened, Some(attempt)) => attempt.ending = None,
                _ => {}
            }
        }
        if !in_attempt {
            break;
        }
    }
    Ok(attempt)
}
