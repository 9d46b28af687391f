//! A session's state, as the fold of its journal.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use eve_instr_model::{
    Caller, Digest, History, Message, ModelProfile, Origin, Scope, SessionId, Source, SystemPart,
    Usage,
    journal::{Ending, Entry, SystemEdit, ToolProgress, TurnStart},
    memo::MemoSet,
};
use serde::{Deserialize, Serialize};

use super::{CallStatus, TurnState, gauge::Gauge, tracking::Tracking};
use crate::Prompt;

/// Cloning it costs the same at any age of the session. A checkpoint is its serialized form.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct State {
    /// `None` until a turn gets past its resolvers.
    pub(crate) start: Option<SessionStart>,
    pub(crate) deployment: Option<Digest>,
    /// The history, with the system text and tools of the latest call. This is also where the
    /// system text of session and turn handlers is kept.
    pub(crate) prompt: Prompt,
    pub(crate) model: Option<Arc<ModelProfile>>,
    /// How many of the oldest messages a model has answered.
    pub(crate) seen: usize,
    /// The seeds and the user text of session handlers, for restoring.
    pinned: Arc<Vec<Message>>,
    pub(crate) tracking: Tracking,
    memos: Arc<BTreeMap<Source, BTreeMap<Scope, MemoSet>>>,
    /// Tools whose one approval covers the session.
    pub(crate) approved_tools: Arc<BTreeSet<String>>,
    pub(crate) gauge: Gauge,
    /// The smallest prompt that the current model has refused as too long.
    overflow: Option<u64>,
    pub(crate) turns: u64,
    /// The latest turn, open or ended, unless a clear came after it.
    pub(crate) turn: Option<TurnState>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SessionStart {
    pub(crate) initiator: Option<Arc<Caller>>,
    pub(crate) predecessor: Option<SessionId>,
    /// The digest of the history that it started from.
    pub(crate) imported: Digest,
}

impl State {
    pub(crate) fn history(&self) -> &History {
        &self.prompt.messages
    }

    pub(crate) fn open_turn(&self) -> Option<&TurnState> {
        self.turn.as_ref().filter(|turn| turn.ending.is_none())
    }

    pub(crate) fn memos(&self, source: &Source, scope: Scope) -> Option<&MemoSet> {
        self.memos.get(source)?.get(&scope)
    }

    /// The prompt's size in tokens: the provider's last count, and an estimate for what changed.
    pub(crate) fn size(&self) -> u64 {
        self.gauge.size(self.prompt.tokens())
    }

    pub(crate) fn window(&self, configured: u64) -> u64 {
        self.overflow.map_or(configured, |refused| refused.min(configured))
    }

    /// Never fails: an entry that makes no sense here, which no release writes, changes nothing.
    pub(crate) fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::Deployed(deployment) => {
                self.deployment = Some(*deployment);
                self.memos = Arc::default();
            }
            Entry::SessionStarted { initiator, predecessor, imported } => {
                let (initiator, predecessor) = (initiator.clone(), predecessor.clone());
                self.prompt.messages = imported.iter().cloned().collect();
                self.seen = imported.len();
                let imported = self.history().digest_before(self.seen);
                self.start = Some(SessionStart { initiator, predecessor, imported });
            }
            Entry::TurnStarted(start) => self.start_turn(start),
            Entry::TurnReopened => {
                if let Some(turn) = &mut self.turn {
                    (turn.ending, turn.steps) = (None, 0);
                }
            }
            Entry::TurnEnded(ending) => self.end_turn(*ending),
            Entry::Context(message) => self.add_context(message),
            Entry::Untracked(source) => self.tracking.forget(source),
            Entry::Memos { source, scope, saved, dropped } => {
                let of_source = Arc::make_mut(&mut self.memos).entry(source.clone()).or_default();
                let memos = Arc::make_mut(of_source.entry(*scope).or_default());
                for key in dropped {
                    memos.remove(key);
                }
                memos.extend(saved.clone());
            }
            Entry::System(edits) => self.edit_system(edits),
            Entry::Tools(specs) => self.prompt.tools = specs.clone().into(),
            Entry::Model(model) => {
                if self.model.as_ref().is_some_and(|earlier| earlier.id != model.id) {
                    self.overflow = None;
                }
                self.model = Some(model.clone());
            }
            Entry::Replied { message, usage, .. } => self.add_reply(message, *usage),
            Entry::Overflowed(size) => self.overflow = Some(self.window(*size)),
            Entry::Tool { call, progress } => self.advance_tool(call, progress),
            Entry::Compacted { replaced, summary, restore } => {
                self.replace_oldest(*replaced, Some(summary), *restore);
            }
            Entry::Cleared { restore } => {
                self.turn = None;
                self.replace_oldest(self.history().len(), None, *restore);
                self.seen = 0;
            }
            Entry::Call { .. } | Entry::Summarized(_) | Entry::CallFailed(_) => {}
        }
    }

    fn start_turn(&mut self, start: &Arc<TurnStart>) {
        self.turns += 1;
        self.turn =
            Some(TurnState::new(start.clone(), self.history().len(), self.tracking.clone()));
        let origin = Origin::Delivery { turn: self.turns };
        self.prompt.messages.push(Message::new(origin, start.input.clone()));
    }

    fn end_turn(&mut self, ending: Ending) {
        let Some(turn) = &mut self.turn else { return };
        turn.ending = Some(ending);
        if let Some(before) = turn.pending.take() {
            self.tracking = before;
            while self.prompt.messages.len() > turn.first_message {
                self.prompt.messages.pop();
            }
        }
    }

    fn add_context(&mut self, message: &Message) {
        if is_pinned(message) {
            Arc::make_mut(&mut self.pinned).push(message.clone());
        }
        self.tracking.note(message);
        let input_is_pending = self.open_turn().is_some_and(|turn| turn.pending.is_some());
        let history = &mut self.prompt.messages;
        let input = if input_is_pending { history.pop() } else { None };
        history.push(message.clone());
        input.into_iter().for_each(|input| history.push(input));
    }

    fn edit_system(&mut self, edits: &[SystemEdit]) {
        let parts = edits.iter().filter_map(|edit| match edit {
            SystemEdit::Keep(index) => self.prompt.system.parts().get(*index),
            SystemEdit::Add(part) => Some(part),
        });
        self.prompt.system = parts.cloned().collect::<Vec<SystemPart>>().into();
    }

    fn add_reply(&mut self, message: &Message, usage: Option<Usage>) {
        if let Some(usage) = usage {
            self.gauge.calibrate(usage.input, self.prompt.tokens());
        }
        self.prompt.messages.push(message.clone());
        self.seen = self.history().len();
        if let Some(turn) = &mut self.turn {
            turn.note_reply(message);
        }
    }

    fn advance_tool(&mut self, id: &str, progress: &ToolProgress) {
        let Some(turn) = &mut self.turn else { return };
        let Some(open) = turn.calls.iter_mut().find(|open| open.call.id == id) else { return };
        if let (CallStatus::Asked { once: true }, ToolProgress::Decided { approved, .. }) =
            (&open.status, progress)
        {
            let tools = Arc::make_mut(&mut self.approved_tools);
            if *approved {
                tools.insert(open.call.name.clone());
            } else {
                tools.remove(&open.call.name);
            }
        }
        open.status = progress.into();
        // Results join history together, in the order of their calls, however they arrived.
        for result in turn.take_results() {
            self.prompt.messages.push(result);
        }
    }

    fn replace_oldest(&mut self, count: usize, summary: Option<&Message>, restore: bool) {
        let kept = || self.history().iter().skip(count);
        let is_gone = |pinned: &&Message| !kept().any(|message| message.origin == pinned.origin);
        let restored = self.pinned.iter().filter(|_| restore).filter(is_gone);
        let history: History = restored.chain(summary).chain(kept()).cloned().collect();

        let added = history.len() - kept().len();
        let moved = |index: usize| added + index.saturating_sub(count);
        self.seen = moved(self.seen);
        self.tracking.recount(history.iter());
        if let Some(turn) = &mut self.turn {
            turn.first_message = moved(turn.first_message);
            if let Some(before) = &mut turn.pending {
                before.recount(history.iter().take(turn.first_message));
            }
        }
        self.prompt.messages = history;
    }
}

/// Whether `message` was given once, when its session started.
pub(super) fn is_pinned(message: &Message) -> bool {
    matches!(message.origin, Origin::Instruction { scope: Scope::Static | Scope::Session, .. })
}
