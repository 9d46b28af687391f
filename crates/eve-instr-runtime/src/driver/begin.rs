//! The two ways into a turn: a delivery, and resuming one that is open.

use std::sync::Arc;

use eve_instr_model::{
    Digest, History, Message, SessionId, ToolOutput,
    journal::{Ending, Entry, ToolProgress, TurnStart},
};

use super::{
    Log, Observer, Turn,
    redelivery::{self, Earlier},
    tools::within_limit,
    unlock,
};
use crate::{Answer, Delivery, Error, FinalReply, Outcome, Session, Step, rules::CallStatus};

const DENIED: &str = "This call was denied by the person who was asked, and did not run.";

/// What a delivery turns out to be.
enum Opening {
    Repeat(FinalReply),
    CarryOn(Log, Arc<TurnStart>),
    Start(Log, Arc<TurnStart>),
}

pub(crate) async fn begin(
    session: &Session,
    delivery: Delivery,
    observer: Observer,
) -> Result<Step, Error> {
    delivery.validate()?;
    let lock = observer.unless_cancelled(session.lock()).await??;
    match open(session, &delivery).await {
        Ok(Opening::Start(log, start)) => {
            let Delivery { predecessor, imported, .. } = delivery;
            Turn::new(log, lock, start, predecessor, observer).await?.start(imported).await
        }
        Ok(Opening::CarryOn(log, start)) => {
            Turn::new(log, lock, start, None, observer).await?.carry_on().await
        }
        Ok(Opening::Repeat(reply)) => {
            unlock(lock, Ok(reply)).await.map(Outcome::Replied).map(Step::Done)
        }
        Err(refusal) => unlock(lock, Err(refusal)).await,
    }
}

async fn open(session: &Session, delivery: &Delivery) -> Result<Opening, Error> {
    let mut log = Log::open(session).await?;
    let start = match redelivery::find(&log, delivery).await? {
        Some(Earlier::Completed(reply)) => return Ok(Opening::Repeat(reply)),
        Some(Earlier::Open(start)) => return Ok(Opening::CarryOn(log, start)),
        Some(Earlier::KeptSteps(start)) => {
            log.draft.stage(Entry::TurnReopened);
            return Ok(Opening::CarryOn(log, start));
        }
        Some(Earlier::Withdrawn(start)) => start,
        None => delivery.turn_start(&session.key),
    };
    log.make_way_for(delivery).await?;
    Ok(Opening::Start(log, start))
}

pub(crate) async fn resume(
    session: &Session,
    answers: Vec<Answer>,
    observer: Observer,
) -> Result<Step, Error> {
    answers.iter().try_for_each(Answer::validate)?;
    let lock = observer.unless_cancelled(session.lock()).await??;
    match store_answers(session, answers).await {
        Ok((log, start)) => Turn::new(log, lock, start, None, observer).await?.carry_on().await,
        Err(refusal) => unlock(lock, Err(refusal)).await,
    }
}

async fn store_answers(
    session: &Session,
    answers: Vec<Answer>,
) -> Result<(Log, Arc<TurnStart>), Error> {
    let mut log = Log::open_existing(session).await?;
    let open = log.state().open_turn().ok_or_else(|| Error::NothingToResume(session.id().clone()));
    let start = open?.start.clone();
    answers.into_iter().try_for_each(|answer| stage_answer(&mut log, answer))?;
    log.commit().await?;
    Ok((log, start))
}

fn stage_answer(log: &mut Log, answer: Answer) -> Result<(), Error> {
    let mut calls = log.state().open_turn().into_iter().flat_map(|turn| &turn.calls);
    let status = calls.find(|open| open.call.id == answer.call()).map(|open| open.status.clone());
    match (answer, status) {
        (Answer::Approve { call, by }, Some(CallStatus::Asked { .. })) => {
            log.draft.advance_tool(&call, ToolProgress::Decided { approved: true, by });
        }
        (Answer::Deny { call, by }, Some(CallStatus::Asked { .. })) => {
            log.draft.advance_tool(&call, ToolProgress::Decided { approved: false, by });
            log.draft.advance_tool(&call, ToolProgress::Finished(ToolOutput::error(DENIED)));
        }
        (Answer::Result { call, output }, Some(CallStatus::Delegated)) => {
            log.draft.advance_tool(&call, ToolProgress::Finished(within_limit(output)));
        }
        (answer, _) => return Err(Error::NotWaiting(answer.call().into())),
    }
    Ok(())
}

impl Log {
    /// Refuses a new turn that the session cannot take, and closes one that was interrupted.
    pub(crate) async fn make_way_for(&mut self, delivery: &Delivery) -> Result<(), Error> {
        let calls = self.state().open_turn().map(|turn| turn.waiting()).unwrap_or_default();
        if !calls.is_empty() {
            return Err(Error::Parked { session: self.session.id().clone(), calls });
        }
        self.check_start(delivery.predecessor.as_ref(), &delivery.imported).await?;
        self.draft.end_turn(Ending::Closed);
        Ok(())
    }

    async fn check_start(
        &self,
        predecessor: Option<&SessionId>,
        imported: &[Message],
    ) -> Result<(), Error> {
        match (&self.state().start, predecessor) {
            (None, Some(predecessor)) => self.session.sibling(predecessor).require().await,
            (None, None) => Ok(()),
            (Some(start), _) => {
                let same_predecessor =
                    predecessor.is_none_or(|id| start.predecessor.as_ref() == Some(id));
                if same_predecessor
                    && (imported.is_empty() || start.imported == digest_of(imported))
                {
                    Ok(())
                } else {
                    Err(Error::AlreadyStarted(self.session.id().clone()))
                }
            }
        }
    }
}

/// Tells a repeat of the delivery that started a session from an attempt to start it again.
fn digest_of(imported: &[Message]) -> Digest {
    imported.iter().cloned().collect::<History>().digest_before(imported.len())
}
