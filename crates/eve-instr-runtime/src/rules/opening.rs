//! Deciding whether a request starts a new turn, resumes a stored turn, or repeats a stored reply.

use std::sync::Arc;

use eve_instr_model::{
    History, SessionId,
    journal::{Ending, Entry, TurnStart},
};

use super::{Draft, folds::EarlierAttempt};
use crate::{Delivery, Error, FinalReply};

/// Whether a delivery runs a turn or repeats an earlier reply.
pub(crate) enum TurnOpening {
    /// The delivery was answered before, with this reply.
    Repeat(FinalReply),
    Turn(OpenedTurn),
}

/// The turn that a request runs.
pub(crate) struct OpenedTurn {
    pub(crate) start: Arc<TurnStart>,
    /// False if a stored turn is resumed.
    pub(crate) is_new: bool,
    /// The session that this session replaces. Set only for the session's first turn.
    pub(crate) predecessor: Option<SessionId>,
}

/// Repeats the reply of the `earlier` attempt, resumes that attempt, or starts a turn with `new`.
pub(crate) fn deliver(
    draft: &mut Draft,
    session: &SessionId,
    delivery: &Delivery,
    new: Arc<TurnStart>,
    earlier: EarlierAttempt,
) -> Result<TurnOpening, Error> {
    match earlier {
        EarlierAttempt::Completed(reply) => Ok(TurnOpening::Repeat(reply)),
        EarlierAttempt::Resumable => resume(draft, session).map(TurnOpening::Turn),
        EarlierAttempt::None => start(draft, session, delivery, new).map(TurnOpening::Turn),
    }
}

/// Prepares a new turn, closing any interrupted turn first. Fails if a turn is parked.
pub(crate) fn start(
    draft: &mut Draft,
    session: &SessionId,
    delivery: &Delivery,
    start: Arc<TurnStart>,
) -> Result<OpenedTurn, Error> {
    let state = draft.state();
    state.require_live(session)?;
    let calls = state.waiting();
    if !calls.is_empty() {
        return Err(Error::Parked { session: session.clone(), calls });
    }
    let Delivery { predecessor, imported, .. } = delivery;
    if let Some(started) = &state.start {
        // A repeat of the session's first delivery may give the same predecessor and history again.
        let stored = started.predecessor.as_ref().map(|stored| &stored.id);
        let is_same_predecessor = predecessor.is_none() || predecessor.as_ref() == stored;
        let digest = || History::from_iter(draft.secrets.redact(imported.clone())).digest();
        let is_same_history = imported.is_empty() || started.imported == digest();
        if !(is_same_predecessor && is_same_history) {
            return Err(Error::AlreadyStarted(session.clone()));
        }
    }
    let predecessor = predecessor.clone().filter(|_| state.start.is_none());
    draft.end_turn(Ending::Closed);
    Ok(OpenedTurn { start, is_new: true, predecessor })
}

/// Resumes the latest turn, reopening it if it failed or was cancelled after a reply.
pub(crate) fn resume(draft: &mut Draft, session: &SessionId) -> Result<OpenedTurn, Error> {
    draft.state().require_live(session)?;
    if draft.state().is_stranded() {
        draft.stage(Entry::TurnReopened);
    }
    let turn = draft.state().open_turn().ok_or_else(|| Error::NothingToResume(session.clone()))?;
    Ok(OpenedTurn { start: turn.start.clone(), is_new: false, predecessor: None })
}

/// Resumes the latest turn only if it is still open, so that a deliberate ending is never undone.
///
/// Refuses a turn that had credentials: without them, its model and tools would run as someone else.
pub(crate) fn recover(draft: &mut Draft, session: &SessionId) -> Result<OpenedTurn, Error> {
    let state = draft.state();
    match state.open_turn().filter(|_| state.has_runnable_turn()) {
        None => Err(Error::NothingToResume(session.clone())),
        Some(turn) if turn.start.had_credentials && !turn.is_cancel_requested => {
            Err(Error::CredentialsMissing(session.clone()))
        }
        Some(_) => resume(draft, session),
    }
}
