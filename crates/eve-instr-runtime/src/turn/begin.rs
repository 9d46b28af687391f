//! The ways into a turn: a delivery, resuming the latest turn, and a preview.

use eve_instr_model::journal::TurnStart;

use super::{Observer, Turn};
use crate::{
    Answer, Delivery, Error, Outcome, Session, Step,
    journal::{Log, Ticket},
    rules::{
        Action,
        folds::{Attempts, EarlierAttempt},
        opening::{self, Opening},
    },
};

pub(crate) async fn begin(
    session: &Session,
    ticket: Ticket,
    delivery: Delivery,
    observer: Observer,
) -> Result<Step, Error> {
    delivery.validate()?;
    let held = observer.unless_cancelled(session.hold(ticket)).await??;
    let opened = async {
        let mut log = Log::open(session).await?;
        log.capture_what_is_owed(&observer).await?;
        let start = delivery.turn_start(&session.key, session.own_model_id());
        let earlier = earlier_attempt(&log, &start).await?;
        let opening = opening::deliver(&mut log.draft, session.id(), &delivery, start, earlier)?;
        Ok((log, opening))
    };
    match opened.await {
        Ok((log, Opening::Turn(plan))) => {
            let turn = Turn::new(log, Some(held), plan, observer).await?;
            turn.with_delivery(delivery).run(Vec::new()).await
        }
        Ok((_, Opening::Repeat(reply))) => {
            held.release(Ok(Step::Done(Outcome::Replied(reply)))).await
        }
        Err(refusal) => held.release(Err(refusal)).await,
    }
}

pub(crate) async fn resume(
    session: &Session,
    ticket: Ticket,
    answers: Vec<Answer>,
    observer: Observer,
) -> Result<Step, Error> {
    answers.iter().try_for_each(Answer::validate)?;
    let held = observer.unless_cancelled(session.hold(ticket)).await??;
    let opened = Log::open_existing(session)
        .await
        .and_then(|mut log| Ok((opening::resume(&mut log.draft, session.id())?, log)));
    match opened {
        Ok((plan, log)) => Turn::new(log, Some(held), plan, observer).await?.run(answers).await,
        Err(refusal) => held.release(Err(refusal)).await,
    }
}

/// Stages `delivery` as a new turn, up to the first action that would need a commit.
pub(crate) async fn preview(
    mut log: Log,
    delivery: Delivery,
) -> Result<(Box<Turn>, Action), Error> {
    let start = delivery.turn_start(&log.session.key, None);
    let plan = opening::start(&mut log.draft, log.session.id(), &delivery, start)?;
    let mut turn = Turn::new(log, None, plan, Observer::default()).await?.with_delivery(delivery);
    let action = turn.prepare().await?;
    Ok((turn, action))
}

async fn earlier_attempt(log: &Log, start: &TurnStart) -> Result<EarlierAttempt, Error> {
    let (journal, key) = (log.session.journal(), &log.session.key);
    let Some(id) = start.delivery.as_ref().filter(|_| log.exists()) else {
        return Ok(EarlierAttempt::None);
    };
    let mut attempts = Attempts::of(id);
    if let Some(first) = journal.find_delivery(key, id).await? {
        let mut reader = journal.read(key, first, log.revision);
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
