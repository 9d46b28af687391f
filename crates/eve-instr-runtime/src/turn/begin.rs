//! The entry points of a turn: a delivery, resuming or recovering the latest turn, and a preview.

use std::sync::Arc;

use eve_instr_model::{SessionId, ToolSpec, journal::TurnStart};

use super::{Turn, TurnObserver, spans};
use crate::{
    Answer, Delivery, Error, Outcome, Session, Step,
    journal::{QueueTicket, SessionLog},
    rules::{
        Action, Draft,
        folds::{AttemptFinder, EarlierAttempt},
        opening::{self, OpenedTurn, TurnOpening},
        review,
    },
};

pub(crate) async fn begin(
    session: &Session,
    ticket: QueueTicket,
    delivery: Delivery,
    observer: TurnObserver,
) -> Result<Step, Error> {
    spans::within(observer.span.clone(), async {
        delivery.validate()?;
        let held = observer.unless_cancelled(session.hold(ticket)).await??;
        let opened = async {
            let mut log = SessionLog::open(session).await?;
            // An owed capture gets no secrets, since this delivery may be another caller's.
            log.capture_what_is_owed(&observer).await?;
            log.session = delivery.handle(log.session);
            log.use_secrets()?;
            let start = delivery.turn_start(&log.session, session.own_model_id())?;
            let earlier = earlier_attempt(&log, &start).await?;
            let opening =
                opening::deliver(&mut log.draft, session.id(), &delivery, start, earlier)?;
            Ok((log, opening))
        };
        match opened.await {
            Ok((log, TurnOpening::Turn(opened))) => {
                let turn = Turn::new(log, Some(held), opened, observer).await?;
                turn.with_delivery(delivery).run(Vec::new()).await
            }
            Ok((_, TurnOpening::Repeat(reply))) => {
                held.release(Ok(Step::Done(Outcome::Replied(reply)))).await
            }
            Err(refusal) => held.release(Err(refusal)).await,
        }
    })
    .await
}

/// Locks the session, and then runs the stored turn that `choose` picks.
pub(crate) async fn carry_on(
    session: &Session,
    ticket: QueueTicket,
    answers: Vec<Answer>,
    observer: TurnObserver,
    choose: fn(&mut Draft, &SessionId) -> Result<OpenedTurn, Error>,
) -> Result<Step, Error> {
    spans::within(observer.span.clone(), async {
        answers.iter().try_for_each(|answer| answer.validate(&session.secrets))?;
        let held = observer.unless_cancelled(session.hold(ticket)).await??;
        let log = SessionLog::open_existing(session).await;
        match log.and_then(|mut log| Ok((choose(&mut log.draft, session.id())?, log))) {
            Ok((opened, log)) => {
                Turn::new(log, Some(held), opened, observer).await?.run(answers).await
            }
            Err(refusal) => held.release(Err(refusal)).await,
        }
    })
    .await
}

/// Stages `delivery` as a new turn, up to the first action that would need a commit.
pub(crate) async fn preview(
    mut log: SessionLog,
    delivery: Delivery,
) -> Result<(Box<Turn>, Action), Error> {
    log.session = delivery.handle(log.session);
    log.use_secrets()?;
    let start = delivery.turn_start(&log.session, None)?;
    let opened = opening::start(&mut log.draft, log.session.id(), &delivery, start)?;
    let mut turn =
        Turn::new(log, None, opened, TurnObserver::default()).await?.with_delivery(delivery);
    let action = turn.prepare().await?;
    Ok((turn, action))
}

/// Those of the `offered` tools whose calls a resumed turn would refuse as changed. Nothing is stored.
pub(crate) async fn changed_on_resume(
    mut log: SessionLog,
    mut offered: Vec<&ToolSpec>,
) -> Result<Vec<&ToolSpec>, Error> {
    let mut opened = opening::resume(&mut log.draft, log.session.id())?;
    // No model is called, so the handle need not have the one that the turn was sent with.
    Arc::make_mut(&mut opened.start).own_model = None;
    let mut turn = Turn::new(log, None, opened, TurnObserver::default()).await?;
    turn.evaluator.restore_offer(&mut turn.log.draft).await?;
    offered.retain(|spec| !review::is_unchanged(&turn.log.draft, &turn.evaluator.tools, spec));
    Ok(offered)
}

async fn earlier_attempt(log: &SessionLog, start: &TurnStart) -> Result<EarlierAttempt, Error> {
    let (journal, key) = (log.session.journal(), &log.session.key);
    let Some(id) = start.delivery.as_ref().filter(|_| log.exists()) else {
        return Ok(EarlierAttempt::None);
    };
    let mut attempts = AttemptFinder::of(id);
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
