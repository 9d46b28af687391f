//! Finding the outcome of the latest turn with a repeated delivery id.

use std::sync::Arc;

use eve_instr_model::{
    DeliveryId, Origin,
    journal::{Ending, Entry, TurnStart},
};

use super::bookkeeping;
use crate::{
    Error, FinalReply,
    rules::{State, reply::final_reply},
};

/// The outcome of the latest turn with a delivery's id.
pub(crate) enum EarlierAttempt {
    /// The turn finished.
    Completed(FinalReply),
    /// The turn is the session's latest, and is open or [stranded](State::is_stranded).
    Resumable,
    /// There was no such turn, or it failed and left nothing in history.
    None,
}

/// Finds the latest turn with one delivery id.
pub(crate) struct AttemptFinder<'a> {
    id: &'a DeliveryId,
    latest: Option<Attempt>,
    /// Whether the entries now being read belong to the `latest` attempt.
    pub(crate) is_within: bool,
}

struct Attempt {
    start: Arc<TurnStart>,
    /// The reply that the turn would return if it completed now.
    reply: Option<FinalReply>,
    ending: Option<Ending>,
}

impl<'a> AttemptFinder<'a> {
    pub(crate) fn of(id: &'a DeliveryId) -> Self {
        Self { id, latest: None, is_within: false }
    }

    pub(crate) fn apply(&mut self, entry: &Entry) {
        if let Entry::TurnStarted(start) = entry {
            self.is_within = start.delivery.as_ref() == Some(self.id);
            if self.is_within {
                self.latest = Some(Attempt { start: start.clone(), reply: None, ending: None });
            }
        }
        let Some(attempt) = self.latest.as_mut().filter(|_| self.is_within) else { return };
        match entry {
            Entry::Replied { message, truncated, .. } => {
                attempt.reply = Some(final_reply(&attempt.start, Some(message), *truncated));
            }
            Entry::Context(message)
                if message.origin == Origin::Filler && attempt.reply.is_some() =>
            {
                attempt.reply = Some(final_reply(&attempt.start, Some(message), false));
            }
            Entry::TurnEnded(ending) => attempt.ending = Some(*ending),
            Entry::TurnReopened => attempt.ending = None,
            Entry::Deployed(_)
            | Entry::SessionStarted { .. }
            | Entry::TurnStarted(_)
            | Entry::Context(_)
            | Entry::Call { .. }
            | Entry::Summarized(_)
            | Entry::CallFailed(_)
            | Entry::Wasted(_)
            | Entry::LimitReached
            | Entry::LimitLifted(_)
            | Entry::Captured
            | Entry::Recorded(_)
            | Entry::Tool { .. }
            | Entry::Shortened(_)
            | Entry::Compacted { .. }
            | Entry::Cleared { .. }
            | Entry::Restored
            | bookkeeping!() => {}
        }
    }

    /// Classifies the earlier attempt. `again` is the redelivery, whose input and sender must match.
    pub(crate) fn finish(self, state: &State, again: &TurnStart) -> Result<EarlierAttempt, Error> {
        let Some(Attempt { start, reply, ending }) = self.latest else {
            return Ok(EarlierAttempt::None);
        };
        if (&start.input, &start.attachments, principal(&start))
            != (&again.input, &again.attachments, principal(again))
        {
            return Err(Error::DeliveryMismatch(self.id.clone()));
        }
        let is_latest = state.turn.as_ref().is_some_and(|turn| turn.start.id == start.id);
        Ok(match (ending, reply) {
            (None, _) => EarlierAttempt::Resumable,
            (Some(Ending::Completed), Some(reply)) => {
                EarlierAttempt::Completed(FinalReply { repeated: true, ..reply })
            }
            (Some(_), None) => EarlierAttempt::None,
            (Some(_), Some(_)) if is_latest && state.is_stranded() => EarlierAttempt::Resumable,
            (Some(_), Some(_)) => return Err(Error::DeliverySuperseded(self.id.clone())),
        })
    }
}

/// Who sent a turn. Attributes are left out, since a client may retry with a fresh token.
fn principal(start: &TurnStart) -> Option<[&str; 3]> {
    let caller = start.caller.as_deref()?;
    Some([&caller.principal_id, &caller.principal_type, &caller.authenticator])
}
