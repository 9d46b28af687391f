//! The model, window and recalled memories of a stored session's turns, for recording a scenario.

use std::{collections::BTreeMap, ops::ControlFlow};

use eve_instr_model::{History, ModelProfile, Origin};
use eve_instr_runtime::{Error, Session};

use super::scenario::{PinnedMemoryRecord, PinnedRecalls};

/// The facts about a session that a recorded scenario needs and the transcript lacks.
#[derive(Default)]
pub(super) struct SessionConditions {
    /// The model of the latest call, unless the agent's code chose the model.
    pub(super) model: Option<String>,
    pub(super) turns: BTreeMap<u64, TurnConditions>,
}

/// The window and the recalled records of a turn, where they differ from the previous turn's.
#[derive(Default)]
pub(super) struct TurnConditions {
    pub(super) window: Option<u64>,
    pub(super) recalls: PinnedRecalls,
}

impl SessionConditions {
    pub(super) async fn of(session: &Session) -> Result<Self, Error> {
        let mut conditions = Self::default();
        let (mut window, mut pinned, mut previous) =
            (None, PinnedRecalls::new(), PinnedRecalls::new());
        let visited = session.visit_calls(|call, given| {
            if call.is_summary || conditions.turns.contains_key(&call.turn) {
                return ControlFlow::Continue(());
            }
            let is_fixed = given.chosen_by.is_none() && call.model != ModelProfile::UNNAMED;
            conditions.model = is_fixed.then_some(call.model);
            let mut turn = TurnConditions::default();
            if given.window != window {
                (turn.window, window) = (given.window, given.window);
            }

            let mut recalls = recalled(&given.prompt.messages);
            // A record with empty text removes the earlier record that has the same id.
            for (slot, earlier) in std::mem::replace(&mut previous, recalls.clone()) {
                let records = recalls.entry(slot).or_default();
                for PinnedMemoryRecord { id, .. } in earlier {
                    if id.is_some() && records.iter().all(|record| record.id != id) {
                        records.push(PinnedMemoryRecord { id, text: String::new() });
                    }
                }
            }
            for (slot, records) in recalls {
                if pinned.insert(slot.clone(), records.clone()).as_ref() != Some(&records) {
                    turn.recalls.insert(slot, records);
                }
            }
            conditions.turns.insert(call.turn, turn);
            ControlFlow::Continue(())
        });
        visited.await?;
        Ok(conditions)
    }
}

/// The recalled records in `history`: all that have an id, and any others recalled for the latest input.
fn recalled(history: &History) -> PinnedRecalls {
    let this_turn = history.start_of_last();
    let mut recalls = PinnedRecalls::new();
    for (index, message) in history.iter().enumerate() {
        if let Origin::Memory { slot, id } = &message.origin {
            let records = recalls.entry(slot.clone()).or_default();
            if id.is_some() || index >= this_turn {
                records.push(PinnedMemoryRecord { id: id.clone(), text: message.text().into() });
            }
        }
    }
    recalls
}
