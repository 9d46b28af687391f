//! What the catalog is told of some entries.

use std::collections::BTreeSet;

use eve_instr_model::journal::Entry;
use eve_instr_store::{Filing, Heading, Standing};

use crate::rules::State;

const TITLE_CHARS: usize = 60;

#[derive(Default)]
pub(crate) struct Filer {
    turns: u64,
    /// From the first input among the entries.
    title: Option<String>,
    callers: BTreeSet<String>,
}

impl Filer {
    pub(crate) fn note(&mut self, entry: &Entry) {
        let Entry::TurnStarted(start) = entry else { return };
        self.turns += 1;
        self.title.get_or_insert_with(|| title_of(&start.input));
        if let Some(caller) = &start.caller {
            self.callers.insert(caller.principal_id.clone());
        }
    }

    /// `state` is what the entries lead to.
    pub(crate) fn finish(self, state: &State) -> Filing {
        let standing = match state.open_turn() {
            None => Standing::Idle,
            Some(turn) if turn.waiting().is_empty() => Standing::Open,
            Some(_) => Standing::Parked,
        };
        let heading = Heading {
            standing,
            turns: state.turns,
            caller: state.caller.as_ref().map(|caller| caller.principal_id.clone()),
            title: self.title.filter(|_| self.turns == state.turns),
        };
        Filing { heading, callers: self.callers.into_iter().collect() }
    }
}

/// The start of `input`, on one line.
fn title_of(input: &str) -> String {
    let spaced = input.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars()));
    let mut chars = spaced.skip(1);
    let mut title: String = chars.by_ref().take(TITLE_CHARS).collect();
    if chars.next().is_some() {
        title.push('…');
    }
    title
}
