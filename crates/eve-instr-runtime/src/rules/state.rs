//! A session's state, as the fold of its journal.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use eve_instr_model::{
    Caller, Digest, EveRules, History, Message, ModelProfile, Origin, Part, Scope, SessionId,
    Source, SystemPart, ToolSpec, Usage, View,
    host::StateValues,
    journal::{
        Ending, Entry, LoweredWindow, RecordedAgent, RecordedFact, SystemEdit, ToolProgress,
        TurnStart,
    },
    memo::MemoSet,
    memory::MemoryScope,
};
use serde::{Deserialize, Serialize};

use super::{
    OpenToolCall, ToolCallStatus, TurnState,
    choices::{SessionTools, ToolAndModelChoices},
    folds::usage_in,
    tracking::AppendedTextTracking,
    turn_state::withdrawal,
    values, view,
    window::TokenGauge,
};
use crate::{Error, Prompt, WaitingCall, builtins::skills::SkillRequest};

/// A session's state, which costs the same to clone at any length. A checkpoint is its serialized form.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct State {
    /// `None` until a turn gets past its resolvers.
    pub(crate) start: Option<SessionStart>,
    pub(crate) inherited: ForkInheritance,
    pub(crate) deployment: Option<Digest>,
    #[serde(default, skip_serializing_if = "EveRules::is_empty")]
    pub(crate) rules: EveRules,
    /// The history, with the system text and tools of the latest call. This is also where the
    /// system text of session and turn handlers is kept.
    pub(crate) prompt: Prompt,
    pub(crate) model: Option<Arc<ModelProfile>>,
    /// How many of the oldest messages a model has answered.
    pub(crate) seen: usize,
    pub(super) latest_call: Option<LatestCall>,
    pub(crate) tracking: AppendedTextTracking,
    pub(crate) memos: Arc<BTreeMap<Source, BTreeMap<Scope, MemoSet>>>,
    /// The state values that tools and resolvers have saved.
    pub(crate) values: StateValues,
    pub(crate) choices: ToolAndModelChoices,
    /// The deferred tools of the latest call, which the prompt does not list.
    pub(crate) deferred_tools: Arc<[ToolSpec]>,
    /// The scope of each memory slot that has one. Only these slots have records in history.
    pub(crate) scopes: Arc<BTreeMap<String, MemoryScope>>,
    /// The start of the turn that last changed a memory scope, without attachments. A memory capture uses
    /// this turn's context if a later turn failed before its reply.
    pub(crate) scoped_by: Option<Arc<TurnStart>>,
    /// Whether the latest turn has completed, and a memory has yet to capture it.
    pub(crate) owes_capture: bool,
    pub(crate) view: View,
    /// The tools that someone has approved in this session.
    pub(crate) approved_tools: Arc<BTreeSet<String>>,
    /// The calls whose results were shortened since the last clear. The model may page such a result
    /// by its call's id even after a summary, so no later call gets that id.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) pageable: Arc<BTreeSet<String>>,
    pub(crate) gauge: TokenGauge,
    /// A smaller window that was learned from the model's server since the last clear.
    pub(super) lowered_window: Option<LoweredWindow>,
    /// Whether the warning was given that system text and tools nearly fill the window.
    pub(super) is_crowded: bool,
    pub(crate) turns: u64,
    pub(crate) replies: u64,
    /// The caller of the latest turn.
    pub(crate) caller: Option<Arc<Caller>>,
    /// The latest turn, open or ended, unless a clear came after it.
    pub(crate) turn: Option<TurnState>,
    /// Set if the session ran on eve, and so cannot be continued.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) recorded: Option<Arc<RecordedAgent>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SessionStart {
    pub(crate) initiator: Option<Arc<Caller>>,
    pub(crate) predecessor: Option<Predecessor>,
    /// The digest of the imported history.
    pub(crate) imported: Digest,
    /// The start of the session's first turn, without attachments.
    pub(crate) first_turn: Option<Arc<TurnStart>>,
}

/// Enough of the latest ordinary call to tell whether the state still holds its prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct LatestCall {
    pub(super) prompt: Digest,
    /// How many messages the prompt had.
    pub(super) messages: usize,
    pub(super) model: Arc<ModelProfile>,
}

/// What a fork made before the first turn inherits from its original. Held until the fork's first turn.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ForkInheritance {
    pub(crate) predecessor: Option<Predecessor>,
    pub(crate) imported: Arc<[Message]>,
}

/// The earlier session that a session replaced.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Predecessor {
    pub(crate) id: SessionId,
    /// Distinguishes the predecessor from a later session with the same id. Format 1 has no mark.
    pub(crate) mark: Option<Digest>,
}

impl Predecessor {
    /// The predecessor that `entry` names, in either of its stored shapes.
    pub(crate) fn of(entry: &Entry) -> Option<Self> {
        let (id, mark) = match entry {
            Entry::SessionStarted { predecessor: Some(id), predecessor_mark: mark, .. }
            | Entry::Inherited { predecessor: Some((id, mark)), .. } => (id.clone(), *mark),
            _ => return None,
        };
        Some(Self { id, mark })
    }
}

impl State {
    pub(crate) fn history(&self) -> &History {
        &self.prompt.messages
    }

    /// The turn in progress. `None` in a session recorded from eve, whose unfinished turn cannot be resumed.
    pub(crate) fn open_turn(&self) -> Option<&TurnState> {
        self.unended_turn().filter(|_| self.recorded.is_none())
    }

    pub(crate) fn unended_turn(&self) -> Option<&TurnState> {
        self.turn.as_ref().filter(|turn| turn.ending.is_none())
    }

    /// The open turn's calls whose status is `wanted`.
    pub(crate) fn calls_that(
        &self,
        wanted: fn(&ToolCallStatus) -> bool,
    ) -> impl Iterator<Item = &OpenToolCall> {
        let calls = self.open_turn().into_iter().flat_map(|turn| &turn.calls);
        calls.filter(move |open| wanted(&open.status))
    }

    /// The calls that keep the open turn parked.
    pub(crate) fn waiting(&self) -> Vec<WaitingCall> {
        self.open_turn().map(TurnState::waiting).unwrap_or_default()
    }

    /// How many messages belong to finished turns.
    pub(crate) fn finished_messages(&self) -> usize {
        self.open_turn().map_or(self.history().len(), |turn| turn.first_message)
    }

    /// The tools of the latest call, listed or deferred.
    pub(crate) fn offered_tools(&self) -> impl Iterator<Item = &ToolSpec> {
        self.prompt.tools.specs().iter().chain(self.deferred_tools.iter())
    }

    /// Refuses to change a session that ran on eve, whose state and code are not here.
    pub(crate) fn require_live(&self, session: &SessionId) -> Result<(), Error> {
        self.recorded.as_ref().map_or(Ok(()), |_| Err(Error::Recorded(session.clone())))
    }

    /// Whether the latest turn failed or was cancelled after a reply, so that it can be resumed.
    pub(crate) fn is_stranded(&self) -> bool {
        self.turn.as_ref().filter(|_| self.recorded.is_none()).is_some_and(|turn| {
            turn.has_reply && matches!(turn.ending, Some(Ending::Failed | Ending::Cancelled))
        })
    }

    /// Whether a turn is open and can proceed without waiting for an approval or an external result.
    pub(crate) fn has_runnable_turn(&self) -> bool {
        self.open_turn().is_some_and(|turn| {
            turn.is_cancel_requested
                || turn.waiting().is_empty()
                || self.calls_that(ToolCallStatus::is_running).next().is_some()
        })
    }

    /// Whether another process has asked to cancel the open turn.
    pub(crate) fn is_cancel_requested(&self) -> bool {
        self.open_turn().is_some_and(|turn| turn.is_cancel_requested)
    }

    pub(crate) fn memos(&self, source: &Source, scope: Scope) -> Option<&MemoSet> {
        self.memos.get(source)?.get(&scope)
    }

    /// The model that the session called last, or an unnamed placeholder before the first call.
    pub(crate) fn latest_model(&self) -> Arc<ModelProfile> {
        self.model.clone().unwrap_or_else(|| Arc::new(ModelProfile::new(ModelProfile::UNNAMED)))
    }

    /// The prompt's size in tokens: the provider's last count, and an estimate for what changed.
    pub(crate) fn size(&self) -> u64 {
        self.gauge.size(self.prompt.tokens())
    }

    /// The user-role instructions that a clear or a summary has removed, that still apply, and that are not
    /// renewed automatically.
    pub(crate) fn removed_instructions(&self) -> Vec<Origin> {
        let functions = self.tracking.removed_functions();
        let functions = functions
            .map(|source| Origin::Instruction { source: source.clone(), scope: Scope::Function })
            .filter(|origin| !self.renews(origin));
        self.removed_pinned().map(|message| message.origin.clone()).chain(functions).collect()
    }

    /// Folds `entry` into the state. Never fails: an invalid entry, which no release writes, changes nothing.
    pub(crate) fn apply(&mut self, entry: &Entry) {
        view::add_usage(&mut self.view, usage_in(entry));
        match entry {
            Entry::Deployed(deployment) => {
                self.deployment = Some(*deployment);
                self.memos = Arc::default();
                self.choices.session_tools = Arc::default();
            }
            Entry::Rules(rules) => self.rules = *rules,
            Entry::SessionStarted { initiator, imported, .. } => {
                let (initiator, predecessor) = (initiator.clone(), Predecessor::of(entry));
                self.prompt.messages = imported.iter().cloned().collect();
                (self.seen, self.inherited) = (imported.len(), ForkInheritance::default());
                let imported = self.history().digest();
                self.start =
                    Some(SessionStart { initiator, predecessor, imported, first_turn: None });
            }
            Entry::TurnStarted(start) => self.start_turn(start),
            Entry::TurnReopened => {
                if let Some(turn) = &mut self.turn {
                    (turn.ending, turn.steps, turn.is_cancel_requested) = (None, 0, false);
                }
                view::set_ending(&mut self.view, None);
            }
            Entry::CancelRequested => {
                if let Some(turn) = &mut self.turn {
                    turn.is_cancel_requested = true;
                }
            }
            Entry::Inherited { imported, .. } => {
                let predecessor = Predecessor::of(entry);
                self.inherited =
                    ForkInheritance { predecessor, imported: imported.as_slice().into() };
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
                    (self.lowered_window, self.gauge) = (None, TokenGauge::default());
                }
                self.model = Some(model.clone());
            }
            Entry::Replied { message, usage, truncated } => {
                self.add_reply(message, *usage, *truncated)
            }
            Entry::Options(options) => self.prompt.options = (**options).clone(),
            Entry::Overflowed(_) => self.gauge.note_refusal(),
            Entry::WindowLowered(lowered) => {
                self.lowered_window = Some(*lowered);
                self.gauge.forget_plateau();
            }
            Entry::WindowReset => self.lowered_window = None,
            Entry::Crowded(is_crowded) => self.is_crowded = *is_crowded,
            Entry::Shortened(results) => self.shorten(results),
            Entry::Restored => self.restore_pinned(),
            Entry::Tool { call, progress } => self.advance_tool(call, progress),
            Entry::Compacted { replaced, summary, kept, restore } => {
                self.replace_oldest(*replaced, Some(summary), kept);
                if *restore {
                    self.restore_pinned();
                }
            }
            Entry::Cleared { restore } => {
                (self.turn, self.lowered_window) = (None, None);
                (self.inherited.imported, self.pageable) = Default::default();
                self.replace_oldest(self.history().len(), None, &[]);
                if *restore {
                    self.restore_pinned();
                }
                self.seen = 0;
            }
            Entry::StateChanged(_) | Entry::StateEdited(_) => {
                values::apply(&mut self.values, entry);
            }
            Entry::SessionTools { source, specs, values } => {
                let tools = SessionTools { specs: specs.clone(), values: values.clone() };
                Arc::make_mut(&mut self.choices.session_tools).insert(source.clone(), tools);
            }
            Entry::DeferredTools(specs) => self.deferred_tools = specs.clone(),
            Entry::ModelSelected { source, scope, selection } => {
                self.choices.note_model(source, *scope, selection.clone());
            }
            Entry::MemoryScoped { slot, scope } => self.change_scope(slot, scope.as_ref()),
            Entry::Recalled { slot, changed, unchanged, keeps_versions } => {
                self.add_records(slot, changed, unchanged, *keeps_versions)
            }
            Entry::Forgotten(records) => self.remove_records(records),
            Entry::LimitReached => {
                if let Some(turn) = &mut self.turn {
                    turn.ask_to_continue(&self.view, self.replies);
                }
            }
            Entry::LimitLifted(_) => {
                self.view.usage_since_approval = Usage::default();
                if let Some(turn) = &mut self.turn {
                    turn.request_to_continue = None;
                }
            }
            Entry::Captured => self.owes_capture = false,
            Entry::Summarized(_) | Entry::Wasted(_) => {}
            Entry::Recorded(RecordedFact::Session(agent)) => {
                self.recorded = Some(agent.clone().into())
            }
            Entry::Recorded(RecordedFact::History { shared, rest }) => {
                self.edit_history(*shared, rest)
            }
            Entry::Call { prompt, summary: None, .. } => {
                let (messages, model) = (self.history().len(), self.latest_model());
                self.latest_call = Some(LatestCall { prompt: *prompt, messages, model });
            }
            Entry::Versions(_)
            | Entry::Call { .. }
            | Entry::CallFailed(_)
            | Entry::Recorded(RecordedFact::Imported(_)) => {}
        }
        if let Some(turn) = &mut self.turn
            && let Some(before) = withdrawal(&mut turn.pending, entry, || self.tracking.clone())
        {
            self.tracking = before;
            self.prompt.messages.split_off(turn.first_message);
        }
    }

    fn start_turn(&mut self, start: &Arc<TurnStart>) {
        (self.turns, self.owes_capture) = (self.turns + 1, false);
        self.turn = Some(TurnState::new(start.clone(), self.history().len(), self.values.clone()));
        view::start_turn(&mut self.view, start.id.clone(), self.turns);
        if let Some(SessionStart { first_turn: first @ None, .. }) = &mut self.start {
            *first = Some(without_files(start));
        }
        self.caller = start.caller.clone();
        let mut input = Message::new(Origin::Delivery { turn: self.turns }, start.input.clone());
        input.parts.extend(start.attachments.iter().cloned().map(Part::Attachment));
        self.prompt.messages.push(input);
    }

    fn end_turn(&mut self, ending: Ending) {
        let Some(turn) = &mut self.turn else { return };
        (turn.ending, turn.request_to_continue) = (Some(ending), None);
        self.owes_capture = ending == Ending::Completed && !self.scopes.is_empty();
        view::set_ending(&mut self.view, Some(ending));
    }

    fn edit_system(&mut self, edits: &[SystemEdit]) {
        let parts = edits.iter().filter_map(|edit| match edit {
            SystemEdit::Keep(index) => self.prompt.system.parts().get(*index),
            SystemEdit::Add(part) => Some(part),
        });
        self.prompt.system = parts.cloned().collect::<Vec<SystemPart>>().into();
    }

    fn add_reply(&mut self, message: &Message, usage: Option<Usage>, truncated: bool) {
        self.gauge.note_reply(&self.prompt, usage);
        self.replies += 1;
        self.prompt.messages.push(message.clone());
        self.seen = self.history().len();
        if let Some(turn) = &mut self.turn {
            turn.note_reply(message, truncated, &self.deferred_tools, self.values.clone());
            view::add_calls(&mut self.view, &turn.calls);
        }
    }

    fn advance_tool(&mut self, id: &str, progress: &ToolProgress) {
        let Some(turn) = &mut self.turn else { return };
        let Some(open) = turn.calls.iter_mut().find(|open| open.call.id == id) else { return };
        let (tools, name) = (&mut self.approved_tools, &open.call.name);
        match (&open.status, progress) {
            (_, ToolProgress::Decided { approved: true, by, .. }) => {
                open.is_first_approved = Arc::make_mut(tools).insert(name.clone());
                open.approver = Some(by.clone());
            }
            // An approval counts for later calls only if its own call ran.
            (ToolCallStatus::Approved, ToolProgress::Finished(_)) if open.is_first_approved => {
                Arc::make_mut(tools).remove(name);
            }
            (ToolCallStatus::Asked { once: true }, ToolProgress::Decided { .. }) => {
                Arc::make_mut(tools).remove(name);
            }
            _ => {}
        }
        if let ToolProgress::Finished(output) = progress {
            view::add_result(&mut self.view, id, output);
            let request = SkillRequest::of(&open.call).filter(|_| !output.is_error);
            if let Some(name) = request.and_then(SkillRequest::body) {
                Arc::make_mut(&mut self.tracking.loaded_skills)
                    .insert(name, Digest::of(&*output.text));
            }
        }
        open.status = progress.into();
        // Results join history together, in the order of their calls and not of their arrival.
        self.prompt.messages.extend(turn.take_results(self.rules));
    }
}

pub(super) fn without_files(start: &TurnStart) -> Arc<TurnStart> {
    Arc::new(TurnStart { attachments: Vec::new(), ..start.clone() })
}
