//! The agent that a replay runs: the current agent, with stored values in place of unedited resolvers.
//!
//! It has no memory, no dynamic model and no tool that can run.

use std::{
    any::Any,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use async_trait::async_trait;
use eve_instr_model::{
    Agent, AgentBuilder, DefinitionKind, Digest, Dynamic, EveRule, Instruction, Message, Origin,
    Scope, Skill, Source, Subject, Tools,
    host::{ExcludedSources, SessionSlot, TurnGate},
    memory::MemorySlot,
};

use super::ReplayCaveat;
use crate::{
    builtins::{
        search,
        skills::{LIST_SOURCE, SkillSet},
    },
    report::placeholder::{constant, placeholder_tool},
    rules::{Deployment, State},
};

/// The stored session's resolver outputs and versions that its `State` does not keep.
#[derive(Default)]
pub(super) struct StoredResolverValues {
    /// The version of each resolver of the stored deployment. Formats 1 and 2 have none.
    pub(super) versions: BTreeMap<Source, Digest>,
    /// The context that was appended for the coming call.
    pub(super) appended: Vec<Message>,
    /// The user text that each function last gave.
    pub(super) functions: BTreeMap<Source, Instruction>,
    pub(super) announced: BTreeMap<Subject, Arc<str>>,
}

/// Makes the agent for one call.
pub(super) struct ReplayAgentBuilder<'a> {
    pub(super) present: &'a Deployment,
    pub(super) without: ExcludedSources<'a>,
    /// The stored session, as it stood for the call.
    pub(super) stored: &'a State,
    pub(super) values: &'a StoredResolverValues,
    /// Collects the resolvers that run again although they may be unedited.
    pub(super) reruns: &'a mut BTreeSet<ReplayCaveat>,
}

impl ReplayAgentBuilder<'_> {
    pub(super) fn deployment(&mut self) -> Deployment {
        let present = &self.present.agent;
        let mut agent = Agent::builder().settings(present.settings().clone());
        agent = self.add_instructions(agent).gate(DelegatingGate(present.clone()));
        agent = self.add_skills(agent);
        agent = self.add_tools(agent);
        Deployment::new(agent.build().expect("the parts of an agent that was built are valid"))
    }

    /// Whether dynamic skills keep their stored listing. All skills share one listing, so an edit to any
    /// entry reruns every skill resolver.
    pub(super) fn keeps_skills(&self) -> bool {
        let agent = &self.present.agent;
        !agent.dynamic_skills().is_empty()
            && !agent.skills().iter().any(|skill| self.without.skill(&skill.name))
            && !agent.dynamic_skills().iter().any(|code| self.without.source(code.source()))
            && self.is_unedited(&LIST_SOURCE.into())
    }

    /// Puts the stored listing in `skills`. Which skills it offered is not known, so none stays to be loaded.
    pub(super) fn restore_skills(&self, skills: &mut SkillSet) {
        let mut system = self.stored.prompt.system.parts().iter();
        skills.system_part = system.find(|part| part.source.as_str() == LIST_SOURCE).cloned();
        skills.snapshot = self.values.announced.get(&Subject::Skills).cloned();
        skills.by_name = Arc::default();
    }

    fn is_unedited(&self, source: &Source) -> bool {
        let present = self.present.versions.get(source);
        self.stored.deployment == Some(self.present.agent.deployment())
            || present.is_some_and(|version| self.values.versions.get(source) == Some(version))
    }

    /// Adds a caveat for a resolver that runs again, if it had stored output but has no stored version.
    fn note_rerun(&mut self, source: &Source, gave_something: bool) {
        if gave_something && !self.values.versions.contains_key(source) {
            self.reruns.insert(ReplayCaveat::UnknownEdit(source.clone()));
        }
    }

    fn add_instructions(&mut self, mut agent: AgentBuilder) -> AgentBuilder {
        let (present, without) = (self.present, self.without);
        for definition in
            present.agent.definitions().iter().filter(|it| !without.source(&it.source))
        {
            let source = &definition.source;
            let values =
                Dynamic::<()>::SCOPES.map(|scope| (scope, self.instruction(source, scope)));
            agent = match &definition.kind {
                DefinitionKind::Static(text) => agent.instruction(source.clone(), text.clone()),
                DefinitionKind::Dynamic(_) if self.is_unedited(source) => {
                    agent.instructions_from(constant(source, values))
                }
                DefinitionKind::Dynamic(code) => {
                    self.note_rerun(source, values.iter().any(|(_, value)| value.is_some()));
                    agent.instructions_from(code.clone())
                }
            };
        }
        agent
    }

    /// The instruction that `source` gave at `scope`.
    fn instruction(&self, source: &Source, scope: Scope) -> Option<Instruction> {
        let mut system = self.stored.prompt.system.parts().iter();
        if let Some(part) = system.find(|part| part.source == *source && part.scope == scope) {
            return Some(Instruction::system(&part.text));
        }
        if scope == Scope::Function {
            return self.values.functions.get(source).cloned();
        }
        let origin = Origin::Instruction { source: source.clone(), scope };
        let message = self.values.appended.iter().find(|message| message.origin == origin)?;
        Some(Instruction::user(message.text()))
    }

    fn add_skills(&mut self, agent: AgentBuilder) -> AgentBuilder {
        let (present, without) = (&self.present.agent, self.without);
        if self.keeps_skills() {
            // Deferred skills are not listed, so one placeholder skill reproduces the stored prompt.
            let told = self.values.announced.get(&Subject::Deferred).map(|text| &**text);
            let had_deferred =
                [true, false].iter().any(|tools| search::notice(*tools, true) == told);
            let skills =
                Vec::from_iter(had_deferred.then(|| Skill::new("deferred", "", "").deferred()));
            return agent.skills_from(constant(&LIST_SOURCE.into(), [(Scope::Function, skills)]));
        }
        let skills = present.skills().iter().filter(|skill| !without.skill(&skill.name));
        let mut agent = skills.cloned().fold(agent, AgentBuilder::skill);
        for code in present.dynamic_skills().iter().filter(|it| !without.source(it.source())) {
            if self.is_unedited(code.source()) {
                self.reruns.insert(ReplayCaveat::RelistedSkills(code.source().clone()));
            } else {
                self.note_rerun(
                    code.source(),
                    self.values.announced.contains_key(&Subject::Skills),
                );
            }
            agent = agent.skills_from(code.clone());
        }
        agent
    }

    fn add_tools(&mut self, mut agent: AgentBuilder) -> AgentBuilder {
        let (present, without, stored) = (&self.present.agent, self.without, self.stored);
        // These rules change schemas, and which of two tools is offered, without an edit to any code.
        let keeps = |rule| stored.rules.has(rule) == present.settings().rules.has(rule);
        let keeps_schemas = keeps(EveRule::ClosedSchemas);
        let keeps_tools = keeps_schemas && keeps(EveRule::StaticToolWins);
        for spec in
            present.tools().iter().map(|tool| tool.spec()).filter(|it| !without.tool(&it.name))
        {
            // Reuse an unedited tool's stored spec, as another release may write its schema differently.
            let unedited = stored.offered_tools().find(|old| {
                keeps_schemas
                    && (&old.name, old.deferred) == (&spec.name, spec.deferred)
                    && old.source.is_none()
                    && self.present.static_tools.still_has(old)
            });
            agent = agent.external_tool(unedited.unwrap_or(spec).clone());
        }
        let given_by = |source: &Source| -> Tools {
            let specs = stored.offered_tools().filter(|spec| spec.source.as_ref() == Some(source));
            specs.map(|spec| placeholder_tool(spec.clone()).shared()).collect()
        };
        let stored_tools =
            |name: &Source, source| constant(name, [(Scope::Function, given_by(source))]);
        for code in present.dynamic_tools().iter().filter(|it| !without.source(it.source())) {
            agent = if !self.is_unedited(code.source()) {
                self.note_rerun(code.source(), !given_by(code.source()).is_empty());
                agent.tools_from(code.clone())
            } else if keeps_tools {
                agent.tools_from(stored_tools(code.source(), code.source()))
            } else {
                self.reruns.insert(ReplayCaveat::RemadeTools(code.source().clone()));
                agent.tools_from(code.clone())
            };
        }
        let slots = present.memory().iter().filter(|slot| !without.slot(slot));
        // Use a synthetic name, since definition names must be unique and a slot may share a definition's.
        let name = |slot: &MemorySlot| format!("(tools of the memory slot {})", slot.name).into();
        slots.fold(agent, |agent, slot| agent.tools_from(stored_tools(&name(slot), &slot.source)))
    }
}

/// Forwards to the real agent's turn gate, since the stand-in agent runs some of that agent's code.
struct DelegatingGate(Agent);

#[async_trait]
impl TurnGate for DelegatingGate {
    async fn admit(&self, slot: &SessionSlot) -> Box<dyn Any + Send + Sync> {
        match self.0.gate() {
            Some(gate) => gate.admit(slot).await,
            None => Box::new(()),
        }
    }
}
