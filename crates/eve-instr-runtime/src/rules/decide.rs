//! From what resolvers returned to the entries that precede a call.

use std::sync::Arc;

use eve_instr_model::{
    Caller, Instruction, Message, Origin, ParkedAgent, Role, Scope, Source, Subject, SystemPart,
    Timestamp, ToolChoice,
    journal::{Entry, SystemEdit},
};

use super::{
    Deployment, Draft, Predecessor, SkillSet, Toolbox, TurnRules, announcement,
    deployment::statics,
    window::{WindowSettings, with_reply_limit},
};
use crate::Prompt;

/// What the definitions of one scope returned, in source order.
pub(crate) type Values = Vec<(Source, Option<Instruction>)>;

/// What the resolvers returned for one call.
#[derive(Default)]
pub(crate) struct Resolved {
    /// `None` if the handlers did not run for this call, so that their committed values hold.
    pub(crate) session: Option<Values>,
    pub(crate) turn: Option<Values>,
    pub(crate) functions: Values,
    pub(crate) skills: SkillSet,
    /// `None` stands for the static ones.
    pub(crate) tools: Option<Toolbox>,
    pub(crate) parked_agents: Vec<ParkedAgent>,
    pub(crate) is_over_limit: bool,
}

impl Draft {
    pub(crate) fn enter(&mut self, deployment: &Deployment) {
        let id = deployment.agent.deployment();
        if self.state().deployment != Some(id) {
            self.stage(Entry::Deployed(id));
        }
    }

    pub(crate) fn start_session(
        &mut self,
        deployment: &Deployment,
        initiator: Option<Arc<Caller>>,
        predecessor: Option<Predecessor>,
        imported: Vec<Message>,
    ) {
        let predecessor_mark = predecessor.as_ref().and_then(|predecessor| predecessor.mark);
        let predecessor = predecessor.map(|predecessor| predecessor.id);
        self.stage(Entry::SessionStarted { initiator, predecessor, predecessor_mark, imported });
        for (source, instruction) in statics(&deployment.agent) {
            self.add_user_text(source, Scope::Static, instruction);
        }
    }

    /// Appends the user text of event handlers, whatever they returned before.
    pub(crate) fn add_handler_text(&mut self, scope: Scope, values: &Values) {
        for (source, value) in values {
            if let Some(instruction) = value {
                self.add_user_text(source, scope, instruction);
            }
        }
    }

    /// Brings the prompt in line with `resolved`, staging only what changed. Deciding again on the
    /// same values stages nothing, unless a compaction came between.
    pub(crate) fn decide(
        &mut self,
        deployment: &Deployment,
        rules: &TurnRules,
        resolved: &Resolved,
    ) {
        let restore = rules.window.restores_context;
        self.set_model(rules);
        self.drop_outdated_window(&rules.window);
        if restore && self.state().lacks_pinned {
            self.stage(Entry::Restored);
        }
        let tools = resolved.tools.as_ref().unwrap_or(&deployment.static_tools);
        if *self.state().prompt.tools.specs() != tools.listed {
            self.stage(Entry::Tools(tools.listed.clone()));
        }
        if self.state().deferred_tools != tools.deferred {
            self.stage(Entry::DeferredTools(tools.deferred.clone()));
        }
        self.set_system_text(deployment, resolved);
        for (source, value) in &resolved.functions {
            self.track_function(source, value.as_ref(), restore);
        }
        self.announce(Subject::Skills, resolved.skills.snapshot.as_deref());
        self.announce(Subject::Deferred, tools.search_notice());
        let agents = resolved.parked_agents.iter().map(|agent| (&*agent.name, &*agent.description));
        let agents = announcement::snapshot(Subject::ParkedAgents, agents);
        self.announce(Subject::ParkedAgents, agents.as_deref());
        if resolved.is_over_limit {
            self.stage(Entry::LimitReached);
        }
    }

    /// Records an ordinary call, and returns its prompt.
    pub(crate) fn call(
        &mut self,
        at: Timestamp,
        reply_limit: Option<u64>,
        settings: &WindowSettings,
    ) -> Prompt {
        let window = Some(settings.window(self.state()));
        let prompt = with_reply_limit(self.state().prompt.clone(), reply_limit);
        self.stage(Entry::Call { at, prompt: prompt.digest(), reply_limit, window, summary: None });
        prompt
    }

    fn set_model(&mut self, rules: &TurnRules) {
        let state = self.state();
        let turn = state.open_turn();
        let own = turn.map(|turn| turn.start.options.clone()).unwrap_or_default();
        let mut options = own.over(&rules.options);
        let is_same_model = state.model.as_ref().is_some_and(|model| model.id == rules.model.id);
        options.merge_user_messages |= is_same_model && state.prompt.options.merge_user_messages;
        if turn.is_some_and(|turn| turn.has_reply) {
            let forces_a_call =
                |choice: &mut _| !matches!(choice, ToolChoice::Auto | ToolChoice::None);
            options.tool_choice.take_if(forces_a_call);
        }
        if state.prompt.options != options {
            self.stage(Entry::Options(options.into()));
        }
        if self.state().model.as_ref() != Some(&rules.model) {
            self.stage(Entry::Model(rules.model.clone()));
        }
    }

    fn add_user_text(&mut self, source: &Source, scope: Scope, instruction: &Instruction) {
        if let Some(text) = instruction.content_for(Role::User) {
            let origin = Origin::Instruction { source: source.clone(), scope };
            self.stage(Entry::Context(Message::new(origin, text.clone())));
        }
    }

    fn set_system_text(&mut self, deployment: &Deployment, resolved: &Resolved) {
        let current = self.state().prompt.system.parts();
        let wanted = || {
            let statics = deployment.static_system.iter().map(view);
            statics
                .chain(system_text(Scope::Session, resolved.session.as_ref(), current))
                .chain(system_text(Scope::Turn, resolved.turn.as_ref(), current))
                .chain(system_text(Scope::Function, Some(&resolved.functions), current))
        };
        if wanted().eq(current.iter().map(view)) {
            return;
        }
        let edits = wanted().map(|part| match current.iter().position(|old| view(old) == part) {
            Some(index) => SystemEdit::Keep(index),
            None => {
                let (scope, source, text) = part;
                SystemEdit::Add(SystemPart { source: source.clone(), scope, text: text.clone() })
            }
        });
        self.stage(Entry::System(edits.collect()));
    }

    fn track_function(&mut self, source: &Source, value: Option<&Instruction>, restore: bool) {
        let told = self.state().tracking.function(source);
        match value.and_then(|value| Some((value, value.content_for(Role::User)?))) {
            Some((_, text)) if told.is_some_and(|told| told.covers(text, restore)) => {}
            Some((value, _)) => self.add_user_text(source, Scope::Function, value),
            None if told.is_some() => self.stage(Entry::Untracked(source.clone())),
            None => {}
        }
    }

    fn announce(&mut self, subject: Subject, snapshot: Option<&str>) {
        let told = self.state().tracking.subject(subject);
        let Some(text) = snapshot.or(told.map(|_| announcement::empty(subject))) else { return };
        if !told.is_some_and(|told| told.covers(text, true)) {
            self.stage(Entry::Context(Message::new(Origin::Announcement(subject), text)));
        }
    }
}

/// A [`SystemPart`] that is borrowed, so that finding no change allocates nothing.
type PartView<'a> = (Scope, &'a Source, &'a Arc<str>);

fn view(part: &SystemPart) -> PartView<'_> {
    (part.scope, &part.source, &part.text)
}

/// The system text of one scope: what was just resolved, or else what is committed.
fn system_text<'a>(
    scope: Scope,
    fresh: Option<&'a Values>,
    current: &'a [SystemPart],
) -> impl Iterator<Item = PartView<'a>> {
    let committed = if fresh.is_none() { current } else { &[] };
    let fresh = fresh.into_iter().flatten().filter_map(move |(source, value)| {
        Some((scope, source, value.as_ref()?.content_for(Role::System)?))
    });
    fresh.chain(committed.iter().filter(move |part| part.scope == scope).map(view))
}
