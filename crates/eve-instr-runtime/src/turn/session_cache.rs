//! What a process keeps of a session between its turns. All of it can be made again.

use std::{collections::BTreeMap, sync::Arc};

use eve_instr_model::{Digest, History, Source, Tools, TurnId, host::SessionSlot};
use parking_lot::Mutex;

use crate::rules::State;

#[derive(Default)]
pub(super) struct SessionCache {
    /// The slot that the agent's code sees. It is not the slot that holds this cache: a cached tool
    /// that holds its context would then form a reference cycle.
    pub(super) slot: Arc<SessionSlot>,
    /// The tools that each definition made for the session that began with this turn.
    pub(super) session_tools: Mutex<BTreeMap<Source, (TurnId, Tools)>>,
    finished_turns: Mutex<WithoutRecords>,
}

/// The oldest messages of a history, less the records among them.
#[derive(Default)]
struct WithoutRecords {
    covered: usize,
    digest: Digest,
    messages: History,
}

impl SessionCache {
    /// The first `count` messages as the agent's code sees them, which is without records.
    pub(super) fn messages_before(&self, state: &State, count: usize) -> History {
        let history = state.history();
        if state.scopes.is_empty() {
            let mut messages = history.clone();
            if count < messages.len() {
                messages.split_off(count);
            }
            return messages;
        }
        let extend = |messages: &mut History, indexes: std::ops::Range<usize>| {
            let said = indexes.filter_map(|index| history.get(index));
            said.filter(|message| !message.is_recalled()).for_each(|m| messages.push(m.clone()));
        };
        // Finished turns seldom change, so they are not filtered and digested again for each call.
        let finished = state.open_turn().map_or(count, |turn| turn.first_message.min(count));
        let mut known = self.finished_turns.lock();
        if known.covered > finished || history.digest_before(known.covered) != known.digest {
            *known = WithoutRecords::default();
        }
        let covered = std::mem::replace(&mut known.covered, finished);
        extend(&mut known.messages, covered..finished);
        known.digest = history.digest_before(finished);
        let mut messages = known.messages.clone();
        extend(&mut messages, finished..count);
        messages
    }
}
