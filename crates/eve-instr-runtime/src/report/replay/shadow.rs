//! A second state that follows a stored journal, as if the current agent had run the session.
//!
//! Inputs, replies, results, records, clears and summaries are the stored ones. The prompt of each
//! call is staged afresh, by the resolvers and rules of a real turn.

use std::{collections::BTreeSet, mem, sync::Arc};

use eve_instr_model::{
    CancellationToken, Digest, Instruction, Message, Origin, Scope, Subject, ToolOutput,
    host::{ExcludedSources, Secrets, SessionSlot},
    journal::{Entry, ToolProgress, TurnStart},
};
use eve_instr_store::CommitKey;

use super::{
    EditedCall, ReplayCaveat, ReplayOptions, alignment,
    history_changes::HistoryChanges,
    stand_in::{ReplayAgentBuilder, StoredResolverValues},
};
use crate::{
    Error, Session,
    builtins::{
        paging::RESULT_TOOL,
        search::{SEARCH_TOOL, search},
        skills::{SKILL_TOOL, SkillRequest, SkillSet, text_source},
    },
    report::walk::follow_versions,
    rules::{Deployment, Draft, State, decide, values},
    turn::{ResolverEvaluator, TurnSetup},
};

pub(super) struct ShadowSession<'a> {
    session: &'a Session,
    present: &'a Deployment,
    options: &'a ReplayOptions,
    state: State,
    values: StoredResolverValues,
    /// A stored turn start, deferred until the journal has shown what the turn's resolvers returned.
    starting: Option<Arc<TurnStart>>,
    /// The session's imported history, if `starting` is its first turn.
    imported: Option<Vec<Message>>,
    /// The stored entries that take effect after the resolvers have run.
    held: Vec<Entry>,
    /// The skills of the latest call, unless it kept its stored listing.
    skills: Option<SkillSet>,
    /// Caches the modules of edited resolvers between calls, separately from the real session's slot.
    slot: Arc<SessionSlot>,
    throwaway: u128,
    reruns: BTreeSet<ReplayCaveat>,
    has_summary: bool,
    history_changes: HistoryChanges,
}

impl<'a> ShadowSession<'a> {
    pub(super) fn new(
        session: &'a Session,
        present: &'a Deployment,
        options: &'a ReplayOptions,
    ) -> Self {
        let mut draft = Draft::default();
        decide::enter(&mut draft, present);
        Self {
            session,
            present,
            options,
            state: draft.state().clone(),
            values: StoredResolverValues::default(),
            starting: None,
            imported: None,
            held: Vec::new(),
            skills: None,
            slot: Arc::default(),
            throwaway: u128::from_le_bytes(CommitKey::random().0),
            reruns: BTreeSet::new(),
            has_summary: false,
            history_changes: HistoryChanges::default(),
        }
    }

    /// Processes one stored entry. `stored` is the state before `entry`.
    pub(super) async fn follow(&mut self, stored: &State, entry: &Entry) -> Result<(), Error> {
        match entry {
            Entry::Deployed(_) | Entry::Versions(_) => follow_versions(&mut self.values.versions, entry),
            Entry::SessionStarted { imported, .. } => self.imported = Some(imported.clone()),
            Entry::TurnStarted(start) => self.starting = Some(start.clone()),
            Entry::Context(message) => self.note_context(message),
            Entry::Untracked(source) => drop(self.values.functions.remove(source)),
            // An edit applies only to the stored value, so give the shadow state the complete new value.
            Entry::StateChanged(_) | Entry::StateEdited(_) => {
                let changed = values::apply(&mut stored.values.clone(), entry);
                self.held.extend(changed.map(Entry::StateChanged));
            }
            Entry::Restored => self.held.push(entry.clone()),
            Entry::MemoryScoped { slot, .. } | Entry::Recalled { slot, .. } => {
                let (slots, without) = (self.present.agent.memory(), self.without());
                if slots.iter().any(|it| it.name == *slot && !without.slot(it)) {
                    self.held.push(entry.clone());
                }
            }
            Entry::Call { summary: None, .. } => self.resolve(stored).await?,
            Entry::Call { .. } | Entry::LimitReached => self.catch_up(stored).await?,
            Entry::Shortened(_) | Entry::Forgotten(_) | Entry::Compacted { .. } => {
                self.catch_up(stored).await?;
                self.has_summary |= matches!(entry, Entry::Compacted { .. });
                self.apply(&alignment::moved(entry, stored.history(), self.state.history()));
            }
            Entry::TurnEnded(_) => {
                // A turn whose resolvers failed stored only its start.
                if self.imported.is_none() && self.values.appended.is_empty() {
                    self.held.splice(..0, self.starting.take().map(Entry::TurnStarted));
                }
                self.catch_up(stored).await?;
                self.apply(entry);
            }
            Entry::Tool { call, progress: ToolProgress::Finished(output) } => {
                let output = self.edited_output(call, output).unwrap_or_else(|| output.clone());
                self.apply(&Entry::Tool { call: call.clone(), progress: ToolProgress::Finished(output) });
            }
            Entry::Cleared { .. } => {
                self.has_summary = false;
                self.apply(entry);
            }
            Entry::Replied { .. }
            | Entry::Tool { .. }
            | Entry::TurnReopened
            | Entry::Summarized(_)
            | Entry::Wasted(_)
            | Entry::LimitLifted(_)
            | Entry::Captured => self.apply(entry),
            // The effects of these arrive with `SessionStarted` and `TurnEnded`.
            Entry::Inherited { .. } | Entry::CancelRequested => {}
            // Skipped, since the current agent stages its own versions of these entries.
            Entry::Rules(_)
            | Entry::Memos { .. }
            | Entry::System(_)
            | Entry::Tools(_)
            | Entry::DeferredTools(_)
            | Entry::SessionTools { .. }
            // These are about the model and its window, which stay as they were.
            | Entry::Model(_)
            | Entry::ModelSelected { .. }
            | Entry::Options(_)
            | Entry::CallFailed(_)
            | Entry::Overflowed(_)
            | Entry::WindowLowered(_)
            | Entry::WindowReset
            | Entry::Crowded(_) => {}
            // Recorded sessions are replayed by `RecordedEdits` instead.
            Entry::Recorded(_) => {}
        }
        Ok(())
    }

    /// Returns the edited form of the non-summary call that `follow` has just processed.
    pub(super) fn call(&mut self, stored: &State) -> EditedCall {
        let mut prompt = self.state.prompt.clone();
        // Format 1 did not offer the result-paging tool. Remove it, so that it does not show up as an edit.
        let offered = stored.prompt.tools.specs();
        if !offered.is_empty() && offered.iter().all(|spec| spec.name != RESULT_TOOL) {
            let specs = prompt.tools.specs().iter().filter(|spec| spec.name != RESULT_TOOL);
            prompt.tools = specs.cloned().collect::<Arc<[_]>>().into();
        }
        let mut caveats = Vec::new();
        if prompt.digest() != stored.prompt.digest() {
            caveats.extend(self.reruns.iter().cloned());
            caveats.extend(self.has_summary.then_some(ReplayCaveat::KeptSummary));
        }
        let agent = &self.present.agent;
        if stored.deployment != Some(agent.deployment()) {
            let model = agent.dynamic_model().filter(|_| self.options.model.is_none());
            caveats.extend(model.map(|it| ReplayCaveat::KeptModel(it.source().clone())));
            caveats.extend((!agent.memory().is_empty()).then_some(ReplayCaveat::KeptMemory));
        }
        EditedCall {
            history_changes: self.history_changes.update(stored.history(), &prompt.messages),
            deferred_tools: [stored, &self.state].map(|it| it.deferred_tools.clone()),
            prompt,
            caveats,
        }
    }

    fn without(&self) -> ExcludedSources<'a> {
        ExcludedSources::new(&self.options.without, &self.present.agent)
    }

    fn note_context(&mut self, message: &Message) {
        match &message.origin {
            Origin::Instruction { source, scope: Scope::Function } => {
                self.values.functions.insert(source.clone(), Instruction::user(message.text()));
            }
            Origin::Announcement(subject) => {
                self.values.announced.insert(*subject, message.text().into());
            }
            _ => {}
        }
        self.values.appended.push(message.clone());
    }

    fn apply(&mut self, entry: &Entry) {
        self.release_held();
        self.state.apply(entry);
    }

    fn release_held(&mut self) {
        self.held.drain(..).for_each(|entry| self.state.apply(&entry));
    }

    /// Runs the resolvers before the next call's entry, if a turn start or appended context is pending.
    async fn catch_up(&mut self, stored: &State) -> Result<(), Error> {
        if self.starting.is_some() || !self.values.appended.is_empty() {
            self.resolve(stored).await?;
        }
        Ok(())
    }

    /// Brings the prompt up to date, as a turn does before a call.
    async fn resolve(&mut self, stored: &State) -> Result<(), Error> {
        let Some(turn) = stored.open_turn() else { return Ok(()) };
        if let Some(model) = self.options.model.clone().map(Arc::new).or(stored.model.clone()) {
            self.state.apply(&Entry::Model(model));
        }
        let (present, without, values) = (self.present, self.without(), &self.values);
        let mut stand_in =
            ReplayAgentBuilder { present, without, stored, values, reruns: &mut self.reruns };
        let setup = TurnSetup {
            deployment: Arc::new(stand_in.deployment()),
            start: turn.start.clone(),
            predecessor: stored.start.as_ref().and_then(|start| start.predecessor.clone()),
            slot: self.slot.clone(),
            throwaway: Some(self.throwaway),
            secrets: Secrets::default(),
        };
        let cancellation = CancellationToken::new();
        let mut evaluator =
            ResolverEvaluator::admit(self.session, &self.state, setup, &cancellation).await?;
        let mut draft = Draft::new(self.state.clone());
        let mut resolved = match self.starting.take() {
            Some(_) => {
                evaluator.start_turn(&mut draft, self.imported.take().unwrap_or_default()).await?
            }
            None => evaluator.before_call(&mut draft).await?,
        };
        let keeps_skills = stand_in.keeps_skills();
        if keeps_skills {
            stand_in.restore_skills(&mut resolved.skills);
        }
        self.adopt(draft);
        self.release_held();

        let appended = mem::take(&mut self.values.appended);
        let mut draft = Draft::new(self.state.clone());
        // Restore function text that the stored turn restored, since the option that did so is not stored.
        for message in &appended {
            if let Origin::Instruction { source, scope: Scope::Function } = &message.origin
                && !stored.renews(&message.origin)
                && self.state.removed_instructions().contains(&message.origin)
            {
                draft.stage(Entry::Untracked(source.clone()));
            }
        }
        evaluator.update_prompt(&mut draft, &resolved);
        self.adopt(draft);
        for message in appended.into_iter().filter(is_parked_agents) {
            self.state.apply(&Entry::Context(message));
        }
        self.skills = (!keeps_skills).then_some(resolved.skills);
        Ok(())
    }

    /// Applies what the stand-in agent staged. That agent knows nothing of memory or parked agents.
    fn adopt(&mut self, mut draft: Draft) {
        for entry in draft.take() {
            match &entry {
                Entry::MemoryScoped { .. } => {}
                Entry::Context(message) if is_parked_agents(message) => {}
                _ => self.state.apply(&entry),
            }
        }
    }

    /// The current output of a skill load or a search call, if it is known and differs from `stored`.
    fn edited_output(&self, id: &str, stored: &ToolOutput) -> Option<ToolOutput> {
        let call = &self.state.open_turn()?.call(id).filter(|_| !stored.is_error)?.call;
        let output = match (call.name.as_str(), &self.skills) {
            (SKILL_TOOL, Some(skills)) => skills.load(&call.arguments),
            (SKILL_TOOL, None) => {
                let request = SkillRequest::of(call)?;
                let source = text_source(&request.name, request.file());
                let (then, now) =
                    (self.values.versions.get(&source), self.present.versions.get(&source));
                // If the stored text is not what the static skill gave then, a dynamic skill hid that one.
                let text = stored.whole_text();
                let was_hidden =
                    then.is_some_and(|it| *it != Digest::of(&**text) && !Secrets::is_marked(text));
                (then != now && !was_hidden)
                    .then(|| self.present.static_skills.load(&call.arguments))?
            }
            (SEARCH_TOOL, Some(skills)) => {
                search(&self.state.deferred_tools, skills, &call.arguments)
            }
            _ => return None,
        };
        (output.text != *stored.whole_text()).then_some(output)
    }
}

fn is_parked_agents(message: &Message) -> bool {
    message.origin == Origin::Announcement(Subject::ParkedAgents)
}
