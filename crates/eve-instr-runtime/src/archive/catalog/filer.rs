//! What the catalog is told of some entries.

use std::collections::BTreeSet;

use eve_instr_model::{
    Message, Origin,
    journal::{Entry, ToolProgress},
};
use eve_instr_store::{Filing, Heading, Standing};

use crate::rules::State;

const TITLE_CHARS: usize = 60;

/// What someone did in a session.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Sender,
    /// They approved, denied, or replied in the model's place.
    Decider,
}

impl Part {
    /// The name under which the catalog has them. It is stored.
    pub(super) fn played_by(self, principal_id: &str) -> String {
        match self {
            Self::Sender => format!("sent {principal_id}"),
            Self::Decider => format!("decided {principal_id}"),
        }
    }
}

#[derive(Default)]
pub(crate) struct Filer {
    turns: u64,
    /// From the first input among the entries.
    title: Option<String>,
    callers: BTreeSet<String>,
}

impl Filer {
    pub(crate) fn note(&mut self, entry: &Entry) {
        let (part, id) = match entry {
            Entry::TurnStarted(start) => {
                self.turns += 1;
                self.title.get_or_insert_with(|| title_of(&start.input));
                let Some(caller) = &start.caller else { return };
                (Part::Sender, &caller.principal_id)
            }
            Entry::Tool { progress: ToolProgress::Decided { by, .. }, .. }
            | Entry::LimitLifted(by) => (Part::Decider, &by.principal_id),
            Entry::Replied {
                message: Message { origin: Origin::Person { principal_id }, .. },
                ..
            } => (Part::Decider, principal_id),
            _ => return,
        };
        self.callers.insert(part.played_by(id));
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
