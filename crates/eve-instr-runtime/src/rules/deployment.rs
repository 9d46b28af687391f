//! An agent, with what every call needs of it worked out once.

use std::sync::{Arc, OnceLock};

use eve_instr_model::{
    Agent, AgentTool, DefinitionKind, Instruction, Role, Schema, SchemaError, Scope, Source,
    SystemPart, ToolCall, ToolSpec,
};
use serde::de::IgnoredAny;

use super::{SkillSet, skills, window};

pub(crate) struct Deployment {
    pub(crate) agent: Agent,
    pub(super) static_system: Vec<SystemPart>,
    pub(super) tool_specs: Arc<[ToolSpec]>,
    pub(crate) static_skills: SkillSet,
    /// That of each tool, compiled when the tool is first called.
    schemas: Vec<OnceLock<Result<Schema, SchemaError>>>,
}

/// Why a call's arguments cannot be passed on.
pub(super) enum InputFault {
    Schema(SchemaError),
    Input(String),
}

impl Deployment {
    pub(crate) fn new(agent: Agent) -> Self {
        let static_system = statics(&agent).filter_map(|(source, instruction)| {
            let text = instruction.content_for(Role::System)?.clone();
            Some(SystemPart { source: source.clone(), scope: Scope::Static, text })
        });
        // Our own tools are offered before they are needed, so that the cached prefix stays.
        let has_skills = !(agent.skills().is_empty() && agent.dynamic_skills().is_empty());
        let tools = agent.tools().iter().map(|tool| tool.spec().clone());
        let has_results = has_skills || !agent.tools().is_empty();
        let built_in = [has_skills.then(skills::tool_spec), has_results.then(window::result_tool)];
        Self {
            schemas: agent.tools().iter().map(|_| OnceLock::new()).collect(),
            static_system: static_system.collect(),
            tool_specs: tools.chain(built_in.into_iter().flatten()).collect(),
            static_skills: SkillSet::default().with(agent.skills().to_vec()),
            agent,
        }
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&AgentTool> {
        self.agent.tools().iter().find(|tool| tool.spec().name == name)
    }

    /// The call's arguments with the defaults of its tool's schema, if any were missing.
    pub(super) fn with_defaults(&self, call: &ToolCall) -> Option<String> {
        self.schema_for(call)?.as_ref().ok()?.with_defaults(&call.arguments)
    }

    pub(super) fn check_input(&self, call: &ToolCall) -> Result<(), InputFault> {
        let invalid = |why: &dyn ToString| InputFault::Input(why.to_string());
        match self.schema_for(call) {
            Some(Ok(schema)) => schema.check(&call.arguments).map_err(|why| invalid(&why)),
            Some(Err(why)) => Err(InputFault::Schema(why.clone())),
            None => serde_json::from_str(&call.arguments)
                .map(|IgnoredAny| ())
                .map_err(|why| invalid(&why)),
        }
    }

    /// `None` for a tool that checks its own input.
    fn schema_for(&self, call: &ToolCall) -> Option<&Result<Schema, SchemaError>> {
        let mut tools = self.agent.tools().iter().zip(&self.schemas);
        let (tool, schema) = tools.find(|(tool, _)| tool.spec().name == call.name)?;
        let checks_itself = matches!(tool, AgentTool::Local(tool) if tool.checks_input());
        (!checks_itself).then(|| schema.get_or_init(|| Schema::compile(&tool.spec().input_schema)))
    }
}

pub(super) fn statics(agent: &Agent) -> impl Iterator<Item = (&Source, &Instruction)> {
    agent.definitions().iter().filter_map(|definition| match &definition.kind {
        DefinitionKind::Static(instruction) => Some((&definition.source, instruction)),
        _ => None,
    })
}
