//! Computes the update to the store's index from a session's new entries.

use std::collections::BTreeSet;

use derive_more::Display;
use eve_instr_model::{
    Message, Origin, SessionId, first_words,
    journal::{Entry, RecordedFact, ToolProgress},
};
use eve_instr_store::{IndexEntry, IndexUpdate, TurnStatus};

use crate::rules::State;

const TITLE_CHARS: usize = 60;

/// A key by which the index finds sessions. Keys are stored, so their form is fixed.
#[derive(Display)]
pub(crate) enum IndexKey<'a> {
    /// The person with this principal id sent a turn.
    #[display("sent {_0}")]
    SentBy(&'a str),
    /// The person approved, denied, or replied in the model's place.
    #[display("decided {_0}")]
    DecidedBy(&'a str),
    /// The session is the successor of the session with this id.
    #[display("follows {_0}")]
    Follows(&'a SessionId),
    /// The session was recorded on eve, so its callers are not known.
    #[display("unknown")]
    Recorded,
}

/// Folds entries into an [`IndexUpdate`].
#[derive(Default)]
pub(crate) struct IndexBuilder {
    turns: u64,
    /// The first words of the first input among the entries.
    title: Option<String>,
    callers: BTreeSet<String>,
}

impl IndexBuilder {
    pub(crate) fn note(&mut self, entry: &Entry) {
        let key = match entry {
            Entry::TurnStarted(start) => {
                self.turns += 1;
                self.title.get_or_insert_with(|| first_words(&start.input, TITLE_CHARS));
                let Some(caller) = &start.caller else { return };
                IndexKey::SentBy(&caller.principal_id)
            }
            Entry::Tool { progress: ToolProgress::Decided { by, .. }, .. }
            | Entry::LimitLifted(by) => IndexKey::DecidedBy(&by.principal_id),
            Entry::Replied {
                message: Message { origin: Origin::Person { principal_id }, .. },
                ..
            } => IndexKey::DecidedBy(principal_id),
            Entry::Inherited { importer: Some(id), .. } => IndexKey::SentBy(id),
            Entry::Recorded(RecordedFact::Session(_)) => IndexKey::Recorded,
            Entry::SessionStarted { predecessor: Some(id), .. } => IndexKey::Follows(id),
            _ => return,
        };
        self.callers.insert(key.to_string());
    }

    /// Builds the update. `state` is the state after all the noted entries.
    pub(crate) fn finish(self, state: &State) -> IndexUpdate {
        let entry = IndexEntry {
            status: turn_status(state),
            turns: state.turns,
            caller: state.caller.as_ref().map(|caller| caller.principal_id.clone()),
            title: self.title.filter(|_| self.turns == state.turns),
        };
        IndexUpdate { entry, callers: self.callers.into_iter().collect() }
    }
}

/// A turn counts as parked even while another of its calls runs, so that a search for parked sessions finds
/// every call that waits. `State::has_runnable_turn` says whether the turn can go on.
pub(crate) fn turn_status(state: &State) -> TurnStatus {
    match state.open_turn() {
        None => TurnStatus::Idle,
        Some(turn) if turn.waiting().is_empty() => TurnStatus::Open,
        Some(_) => TurnStatus::Parked,
    }
}
