//! Works out what entries change in the store's index.

use std::collections::BTreeSet;

use eve_instr_model::{
    Message, Origin, SessionId, first_words,
    journal::{Entry, Recorded, ToolProgress},
};
use eve_instr_store::{IndexEntry, IndexUpdate, TurnStatus};

use crate::rules::State;

const TITLE_CHARS: usize = 60;

/// How a person took part in a session.
#[derive(Clone, Copy)]
pub(crate) enum Participant {
    Sender,
    /// Approved, denied, or replied in the model's place.
    Decider,
}

impl Participant {
    /// The key of the sessions that were recorded on eve, whose callers are not known.
    pub(crate) const UNKNOWN: &str = "unknown";

    /// The key by which the index finds such a person. Keys are stored, so their form is fixed.
    pub(crate) fn index_key(self, principal_id: &str) -> String {
        match self {
            Self::Sender => format!("sent {principal_id}"),
            Self::Decider => format!("decided {principal_id}"),
        }
    }
}

/// The key by which the index finds the sessions that replaced `predecessor`. Its form is fixed too.
pub(crate) fn successor_key(predecessor: &SessionId) -> String {
    format!("follows {predecessor}")
}

/// Folds entries into an [`IndexUpdate`].
#[derive(Default)]
pub(crate) struct IndexBuilder {
    turns: u64,
    /// From the first input among the entries.
    title: Option<String>,
    callers: BTreeSet<String>,
}

impl IndexBuilder {
    pub(crate) fn note(&mut self, entry: &Entry) {
        let (participant, id) = match entry {
            Entry::TurnStarted(start) => {
                self.turns += 1;
                self.title.get_or_insert_with(|| first_words(&start.input, TITLE_CHARS));
                let Some(caller) = &start.caller else { return };
                (Participant::Sender, &caller.principal_id)
            }
            Entry::Tool { progress: ToolProgress::Decided { by, .. }, .. }
            | Entry::LimitLifted(by) => (Participant::Decider, &by.principal_id),
            Entry::Replied {
                message: Message { origin: Origin::Person { principal_id }, .. },
                ..
            } => (Participant::Decider, principal_id),
            Entry::Recorded(Recorded::Session(_)) => {
                self.callers.insert(Participant::UNKNOWN.into());
                return;
            }
            Entry::SessionStarted { predecessor: Some(id), .. } => {
                self.callers.insert(successor_key(id));
                return;
            }
            _ => return,
        };
        self.callers.insert(participant.index_key(id));
    }

    /// `state` is what the entries lead to.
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

pub(crate) fn turn_status(state: &State) -> TurnStatus {
    match state.open_turn() {
        None => TurnStatus::Idle,
        Some(turn) if turn.waiting().is_empty() => TurnStatus::Open,
        Some(_) => TurnStatus::Parked,
    }
}
