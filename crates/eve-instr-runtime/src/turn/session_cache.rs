//! A process's cache for one session, which lasts between turns and can always be rebuilt.

use std::{collections::BTreeMap, sync::Arc};

use eve_instr_model::{Digest, History, Source, Tools, TurnId, host::SessionSlot};
use parking_lot::Mutex;

use crate::rules::State;

#[derive(Default)]
pub(super) struct SessionCache {
    /// The slot that the agent's code sees. It is not the slot that holds this cache: a cached tool
    /// that holds its context would then form a reference cycle.
    pub(super) slot: Arc<SessionSlot>,
    /// Each definition's session tools.
    pub(super) session_tools: Mutex<BTreeMap<Source, SessionTools>>,
    finished_turns: Mutex<FilteredHistory>,
}

pub(super) struct SessionTools {
    pub(super) first_turn: TurnId,
    /// A digest of the secrets that the resolver could read.
    pub(super) secrets: Digest,
    pub(super) tools: Tools,
}

/// The first `covered` messages of a history, without recalled memory records.
#[derive(Default)]
struct FilteredHistory {
    covered: usize,
    digest: Digest,
    messages: History,
}

impl SessionCache {
    /// The first `count` messages without recalled memory records, as the agent's code sees history.
    pub(super) fn messages_before(&self, state: &State, count: usize) -> History {
        let history = state.history();
        if state.scopes.is_empty() {
            let mut messages = history.clone();
            messages.split_off(count);
            return messages;
        }
        let extend = |messages: &mut History, indexes: std::ops::Range<usize>| {
            let said = indexes.filter_map(|index| history.get(index));
            messages.extend(said.filter(|message| !message.is_recalled()).cloned());
        };
        // Finished turns seldom change, so they are not filtered and digested again for each call.
        let finished = state.finished_messages().min(count);
        let mut known = self.finished_turns.lock();
        if known.covered > finished || history.digest_before(known.covered) != known.digest {
            *known = FilteredHistory::default();
        }
        let covered = std::mem::replace(&mut known.covered, finished);
        extend(&mut known.messages, covered..finished);
        known.digest = history.digest_before(finished);
        let mut messages = known.messages.clone();
        extend(&mut messages, finished..count);
        messages
    }
}
