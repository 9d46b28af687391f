//! From what resolvers returned to the entries that precede a call.

use std::sync::Arc;

use eve_instr_model::{
    Caller, Instruction, Message, ModelProfile, Origin, ParkedAgent, Role, Scope, SessionId,
    Source, Subject, SystemPart, Timestamp,
    journal::{Entry, SystemEdit},
};

use super::{Deployment, Draft, SkillSet, announcement, deployment::statics};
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
    pub(crate) parked_agents: Vec<ParkedAgent>,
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
        predecessor: Option<SessionId>,
        imported: Vec<Message>,
    ) {
        self.stage(Entry::SessionStarted { initiator, predecessor, imported });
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
        model: &Arc<ModelProfile>,
        resolved: &Resolved,
        restore: bool,
    ) {
        if self.state().model.as_ref() != Some(model) {
            self.stage(Entry::Model(model.clone()));
        }
        if *self.state().prompt.tools.specs() != deployment.tool_specs {
            self.stage(Entry::Tools(deployment.tool_specs.clone()));
        }
        self.set_system_text(deployment, resolved);
        for (source, value) in &resolved.functions {
            self.track_function(source, value.as_ref(), restore);
        }
        self.announce(Subject::Skills, resolved.skills.snapshot.as_deref());
        let agents = resolved.parked_agents.iter().map(|agent| (&*agent.name, &*agent.description));
        let agents = announcement::snapshot(Subject::ParkedAgents, agents);
        self.announce(Subject::ParkedAgents, agents.as_deref());
    }

    /// Records an ordinary call, and returns its prompt.
    pub(crate) fn call(&mut self, at: Timestamp) -> Prompt {
        let prompt = self.state().prompt.clone();
        self.stage(Entry::Call { at, prompt: prompt.digest(), summary: None });
        prompt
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
