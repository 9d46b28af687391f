//! An agent, with what every call needs of it worked out once.

use std::sync::Arc;

use eve_instr_model::{
    Agent, AgentTool, DefinitionKind, Instruction, Role, Scope, Source, SystemPart, ToolSpec,
};

use super::{SkillSet, skills};

pub(crate) struct Deployment {
    pub(crate) agent: Agent,
    pub(super) static_system: Vec<SystemPart>,
    pub(super) tool_specs: Arc<[ToolSpec]>,
    pub(crate) static_skills: SkillSet,
}

impl Deployment {
    pub(crate) fn new(agent: Agent) -> Self {
        let static_system = statics(&agent).filter_map(|(source, instruction)| {
            let text = instruction.content_for(Role::System)?.clone();
            Some(SystemPart { source: source.clone(), scope: Scope::Static, text })
        });
        // Dynamic skills come and go, and the tool stays, so that the cached prefix does too.
        let has_skills = !(agent.skills().is_empty() && agent.dynamic_skills().is_empty());
        let tools = agent.tools().iter().map(|tool| tool.spec().clone());
        Self {
            static_system: static_system.collect(),
            tool_specs: tools.chain(has_skills.then(skills::tool_spec)).collect(),
            static_skills: SkillSet::default().with(agent.skills().to_vec()),
            agent,
        }
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&AgentTool> {
        self.agent.tools().iter().find(|tool| tool.spec().name == name)
    }
}

pub(super) fn statics(agent: &Agent) -> impl Iterator<Item = (&Source, &Instruction)> {
    agent.definitions().iter().filter_map(|definition| match &definition.kind {
        DefinitionKind::Static(instruction) => Some((&definition.source, instruction)),
        _ => None,
    })
}
