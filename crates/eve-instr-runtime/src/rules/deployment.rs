//! An agent with its static system text, tools and skills computed once.

use std::{collections::BTreeMap, sync::Arc};

use eve_instr_model::{
    Agent, DefinitionKind, Digest, EveRule, Hasher, Role, Scope, Skill, Source, SystemPart,
};

use super::Toolbox;
use crate::builtins::{
    paging,
    skills::{self, SkillSet},
};

pub(crate) struct Deployment {
    pub(crate) agent: Agent,
    static_system: Vec<SystemPart>,
    pub(crate) static_tools: Toolbox,
    pub(crate) static_skills: SkillSet,
    /// The version of each versioned resolver. A replay compares versions to find edited resolvers.
    pub(crate) versions: BTreeMap<Source, Digest>,
    /// The digest of each static skill's body. Empty unless `EveRule::SkillEditNotice` applies.
    pub(super) skill_digests: BTreeMap<String, Digest>,
}

impl Deployment {
    /// Each instruction that has a `session.started` handler, with its version if that is known.
    pub(crate) fn start_handlers(&self) -> impl Iterator<Item = (&Source, Option<Digest>)> {
        let handlers = self
            .agent
            .dynamic_instructions()
            .filter(|code| code.resolver(Scope::Session).is_some());
        handlers.map(|code| (code.source(), code.version()))
    }

    /// The system text that comes before any resolver's, in a call that offers `skills`.
    pub(crate) fn opening_system<'a>(
        &'a self,
        skills: &'a SkillSet,
    ) -> impl Iterator<Item = &'a SystemPart> {
        self.static_system.iter().chain(&skills.system_part)
    }

    pub(crate) fn new(agent: Agent) -> Self {
        let static_system = statics(&agent, Role::System).map(|(source, text)| SystemPart {
            source: source.clone(),
            scope: Scope::Static,
            text: text.clone(),
        });
        let has_skills = !(agent.skills().is_empty() && agent.dynamic_skills().is_empty());
        let has_tools = !(agent.tools().is_empty()
            && agent.dynamic_tools().is_empty()
            && agent.memory().is_empty());
        let built_in = [
            has_skills.then(skills::tool_spec),
            (has_skills || has_tools).then(paging::result_tool),
        ];
        let built_in = built_in.into_iter().flatten().collect();
        let rules = agent.settings().rules;
        let static_skills = SkillSet::new(agent.skills(), rules.has(EveRule::SkillsInSystemText));
        let watched = agent.skills().iter().filter(|_| rules.has(EveRule::SkillEditNotice));
        let digests = watched.map(|skill| (skill.name.clone(), Digest::of(&*skills::body(skill))));
        Self {
            static_system: static_system.collect(),
            skill_digests: digests.collect(),
            static_tools: Toolbox::new(agent.tools(), built_in, static_skills.has_deferred),
            static_skills,
            versions: versions(&agent),
            agent,
        }
    }
}

fn versions(agent: &Agent) -> BTreeMap<Source, Digest> {
    let list = skill_list_version(agent).map(|version| (skills::LIST_SOURCE.into(), version));
    // A replay needs these only to tell a static skill's text from that of a dynamic skill that hid it.
    let hideable = agent.skills().iter().filter(|_| !agent.dynamic_skills().is_empty());
    agent
        .resolver_versions()
        .into_iter()
        .chain(list)
        .chain(hideable.flat_map(text_digests))
        .collect()
}

/// The digest of each text that a load of `skill` can return.
fn text_digests(skill: &Skill) -> impl Iterator<Item = (Source, Digest)> {
    let files = skill.files.iter().filter_map(|(path, text)| Some((Some(&**path), text.clone()?)));
    let texts = files.chain([(None, skills::body(skill))]);
    texts.map(|(file, text)| (skills::text_source(&skill.name, file), Digest::of(&*text)))
}

/// A digest of everything that determines the list of skills. `None` if no skills are dynamic.
fn skill_list_version(agent: &Agent) -> Option<Digest> {
    let mut hasher = Hasher::default();
    for code in agent.dynamic_skills() {
        hasher.field(code.version()?);
    }
    for skill in agent.skills() {
        hasher.field(&skill.name).field(&skill.description).field([u8::from(skill.deferred)]);
    }
    hasher.field([u8::from(agent.settings().rules.has(EveRule::SkillsInSystemText))]);
    (!agent.dynamic_skills().is_empty()).then(|| hasher.finish())
}

/// The static instructions that have text in this `role`.
pub(crate) fn statics(agent: &Agent, role: Role) -> impl Iterator<Item = (&Source, &Arc<str>)> {
    agent.definitions().iter().filter_map(move |definition| match &definition.kind {
        DefinitionKind::Static(text) => Some((&definition.source, text.content_for(role)?)),
        DefinitionKind::Dynamic(_) => None,
    })
}
