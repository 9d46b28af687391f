//! The two ways into a turn: a delivery, and resuming the latest one.

use std::sync::Arc;

use eve_instr_model::{
    Digest, History, Message,
    journal::{Ending, Entry, TurnStart},
};

use super::{Observer, Turn};
use crate::{
    Answer, Delivery, Error, FinalReply, Outcome, Session, Step,
    journal::{Log, Reader, Ticket, lineage, retrying},
    rules::{
        Predecessor,
        folds::{Attempts, Earlier},
    },
};

/// What a delivery turns out to be.
enum Opening {
    Repeat(FinalReply),
    CarryOn(Log, Arc<TurnStart>),
    Start(Log, Arc<TurnStart>, Option<Predecessor>),
}

pub(crate) async fn begin(
    session: &Session,
    ticket: Ticket,
    delivery: Delivery,
    observer: Observer,
) -> Result<Step, Error> {
    delivery.validate()?;
    let held = observer.unless_cancelled(session.hold(ticket)).await??;
    let headers = delivery.headers();
    match open(session, &delivery, &observer).await {
        Ok(Opening::Start(log, start, predecessor)) => {
            let turn = Turn::new(log, held, start, predecessor, observer).await?;
            turn.with_headers(headers).start(delivery.imported).await
        }
        Ok(Opening::CarryOn(log, start)) => {
            let turn = Turn::new(log, held, start, None, observer).await?;
            turn.with_headers(headers).carry_on(Vec::new()).await
        }
        Ok(Opening::Repeat(reply)) => held.release(Ok(Step::Done(Outcome::Replied(reply)))).await,
        Err(refusal) => held.release(Err(refusal)).await,
    }
}

async fn open(
    session: &Session,
    delivery: &Delivery,
    observer: &Observer,
) -> Result<Opening, Error> {
    let mut log = Log::open(session).await?;
    log.capture_what_is_owed(observer).await?;
    let start = delivery.turn_start(&session.key, session.model.own_id());
    Ok(match earlier_attempt(&log, &start).await? {
        Earlier::Completed(reply) => Opening::Repeat(reply),
        Earlier::Open(start) => Opening::CarryOn(log, start),
        Earlier::KeptSteps(start) => {
            log.draft.stage(Entry::TurnReopened);
            Opening::CarryOn(log, start)
        }
        Earlier::Nothing => {
            let predecessor = log.make_way_for(delivery).await?;
            Opening::Start(log, start, predecessor)
        }
    })
}

async fn earlier_attempt(log: &Log, start: &TurnStart) -> Result<Earlier, Error> {
    let (store, key) = (log.session.store(), &log.session.key);
    let Some(id) = start.delivery.as_ref().filter(|_| log.exists()) else {
        return Ok(Earlier::Nothing);
    };
    let mut attempts = Attempts::of(id);
    if let Some(first) = retrying(|| store.find_delivery(key, id)).await? {
        let mut reader = Reader::new(store, key, first, log.revision);
        // A fork holds many turns in one commit, so each commit is read to its end.
        while let Some(commit) = reader.next().await? {
            commit.entries.iter().for_each(|entry| attempts.apply(entry));
            if !attempts.is_within {
                break;
            }
        }
    }
    attempts.finish(log.state(), start)
}

pub(crate) async fn resume(
    session: &Session,
    ticket: Ticket,
    answers: Vec<Answer>,
    observer: Observer,
) -> Result<Step, Error> {
    answers.iter().try_for_each(Answer::validate)?;
    let held = observer.unless_cancelled(session.hold(ticket)).await??;
    let reopened = Log::open_existing(session).await.and_then(|mut log| {
        let start =
            log.draft.reopen().ok_or_else(|| Error::NothingToResume(session.id().clone()))?;
        Ok((log, start))
    });
    match reopened {
        Ok((log, start)) => {
            Turn::new(log, held, start, None, observer).await?.carry_on(answers).await
        }
        Err(refusal) => held.release(Err(refusal)).await,
    }
}

impl Log {
    /// Refuses a new turn that the session cannot take, and closes one that was interrupted. Returns
    /// the predecessor of a session that is about to start.
    pub(crate) async fn make_way_for(
        &mut self,
        delivery: &Delivery,
    ) -> Result<Option<Predecessor>, Error> {
        let calls = self.state().open_turn().map(|turn| turn.waiting()).unwrap_or_default();
        if !calls.is_empty() {
            return Err(Error::Parked { session: self.session.id().clone(), calls });
        }
        let Delivery { predecessor, imported, .. } = delivery;
        let bound = match (&self.state().start, predecessor) {
            (None, Some(id)) => Some(lineage::bind_to(&self.session.sibling(id)).await?),
            (None, None) => None,
            (Some(start), _) => {
                let stored = start.predecessor.as_ref().map(|stored| &stored.id);
                let same_predecessor = predecessor.is_none() || predecessor.as_ref() == stored;
                if !same_predecessor
                    || !(imported.is_empty() || start.imported == digest_of(imported))
                {
                    return Err(Error::AlreadyStarted(self.session.id().clone()));
                }
                None
            }
        };
        self.draft.end_turn(Ending::Closed);
        Ok(bound)
    }
}

/// Tells a repeat of the delivery that started a session from an attempt to start it again.
fn digest_of(imported: &[Message]) -> Digest {
    imported.iter().cloned().collect::<History>().digest_before(imported.len())
}
