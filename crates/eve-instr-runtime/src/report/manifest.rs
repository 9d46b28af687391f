//! A serializable snapshot of an agent written in Rust, for comparison with a later version.

use eve_instr_model::{
    Agent, AgentError, Approval, ApprovalPolicy, BoxError, Context, DefinitionKind, Digest,
    Dynamic, Instruction, Scope, Settings, Skill, Source, ToolCall, ToolSet, ToolSpec, async_trait,
    memory::{Memory, MemoryProvider, MemorySlot, Record},
};
use serde::{Deserialize, Serialize};

use super::placeholder::{constant, placeholder_tool};
use crate::Diff;

/// All of an agent that is not code: its text, skills, tools and settings, and when its resolvers run.
///
/// Save it as JSON with each release, and pass it to [`Diff::since`] in the next release's CI.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentManifest {
    deployment: Digest,
    settings: Settings,
    instructions: Vec<SavedInstruction>,
    skills: Vec<Skill>,
    dynamic_skills: Vec<Source>,
    tools: Vec<SavedTool>,
    dynamic_tools: Vec<(SavedResolver, ToolSet)>,
    dynamic_model: Option<SavedResolver>,
    memory: Vec<SavedMemorySlot>,
    has_parked_agents: bool,
    has_usage_limit: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    approval_policies: Vec<SavedPolicy>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct SavedPolicy {
    is_set: bool,
}

#[async_trait]
impl ApprovalPolicy for SavedPolicy {
    async fn approval(&self, _: &ToolCall, _: Context) -> Result<Approval, BoxError> {
        Ok(Approval::Ask)
    }

    fn is_set(&self) -> bool {
        self.is_set
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SavedInstruction {
    Static(Source, Instruction),
    Dynamic(SavedResolver),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct SavedResolver {
    source: Source,
    scopes: Vec<Scope>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct SavedTool {
    spec: ToolSpec,
    has_approval: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct SavedMemorySlot {
    name: String,
    source: Source,
    description: Option<String>,
    tool_set: Option<ToolSet>,
}

#[async_trait]
impl MemoryProvider for SavedMemorySlot {
    async fn recall(&self, _: &Memory, _: Context) -> Result<Vec<Record>, BoxError> {
        Ok(Vec::new())
    }

    fn tool_set(&self) -> Option<ToolSet> {
        self.tool_set.clone()
    }
}

impl AgentManifest {
    /// The manifest of `agent`. None of the agent's code runs.
    pub fn of(agent: &Agent) -> Self {
        let instructions = agent.definitions().iter().map(|it| match &it.kind {
            DefinitionKind::Static(text) => {
                SavedInstruction::Static(it.source.clone(), text.clone())
            }
            DefinitionKind::Dynamic(dynamic) => {
                SavedInstruction::Dynamic(SavedResolver::of(dynamic))
            }
        });
        let tools = agent
            .tools()
            .iter()
            .map(|tool| SavedTool { spec: tool.spec().clone(), has_approval: tool.is_gated() });
        let memory = agent.memory().iter().map(|slot| SavedMemorySlot {
            name: slot.name.clone(),
            source: slot.source.clone(),
            description: slot.description.clone(),
            tool_set: slot.provider.tool_set(),
        });
        let policies = agent.approval_policies().iter();
        Self {
            deployment: agent.deployment(),
            settings: agent.settings().clone(),
            instructions: instructions.collect(),
            skills: agent.skills().to_vec(),
            dynamic_skills: agent.dynamic_skills().iter().map(|it| it.source().clone()).collect(),
            tools: tools.collect(),
            dynamic_tools: agent
                .dynamic_tools()
                .iter()
                .map(|it| (SavedResolver::of(it), it.tool_set().clone()))
                .collect(),
            dynamic_model: agent.dynamic_model().map(SavedResolver::of),
            memory: memory.collect(),
            has_parked_agents: agent.parked_agents().is_some(),
            has_usage_limit: agent.usage_limit().is_some(),
            approval_policies: policies.map(|it| SavedPolicy { is_set: it.is_set() }).collect(),
        }
    }

    /// An agent of the same shape, with placeholders for code that a comparison never runs.
    fn placeholder_agent(self) -> Result<Agent, AgentError> {
        let mut agent = Agent::builder().settings(self.settings);
        for instruction in self.instructions {
            agent = match instruction {
                SavedInstruction::Static(source, text) => agent.instruction(source, text),
                SavedInstruction::Dynamic(saved) => agent.instructions_from(saved.placeholder()),
            };
        }
        agent = self.skills.into_iter().fold(agent, |agent, skill| agent.skill(skill));
        for source in self.dynamic_skills {
            agent = agent.dynamic_skills(source, async |_| Ok(Vec::new()));
        }
        for SavedTool { spec, has_approval } in self.tools {
            let tool = placeholder_tool(spec);
            agent =
                agent.tool(if has_approval { tool.approval(|_, _| Approval::Ask) } else { tool });
        }
        for (saved, tool_set) in self.dynamic_tools {
            agent = agent.tools_from(saved.placeholder().with_tool_set(tool_set));
        }
        if let Some(saved) = self.dynamic_model {
            agent = agent.model_from(saved.placeholder());
        }
        for saved in self.memory {
            let mut slot = MemorySlot::per_caller(&saved.name, saved.clone());
            (slot.source, slot.description) = (saved.source, saved.description);
            agent = agent.memory(slot);
        }
        if self.has_parked_agents {
            agent = agent.parked_agents(async |_| Ok(Vec::new()));
        }
        if self.has_usage_limit {
            agent = agent.usage_limit(async |_| Ok(false));
        }
        self.approval_policies.into_iter().fold(agent, |agent, it| agent.approval(it)).build()
    }
}

impl SavedResolver {
    fn of<T: 'static>(dynamic: &Dynamic<T>) -> Self {
        let scopes = Dynamic::<T>::SCOPES.into_iter().filter(|it| dynamic.resolver(*it).is_some());
        Self { source: dynamic.source().clone(), scopes: scopes.collect() }
    }

    fn placeholder<T: Clone + Default + Send + Sync + 'static>(self) -> Dynamic<T> {
        constant(&self.source, self.scopes.into_iter().map(|scope| (scope, T::default())))
    }
}

impl Diff {
    /// Like [`between`](Self::between), against the manifest of an earlier agent. A change to Rust
    /// code is seen only through the `version` of the agent or of a tool.
    pub fn since(old: &AgentManifest, new: &Agent) -> Result<Self, AgentError> {
        Ok(Self::of_agents(&old.clone().placeholder_agent()?, old.deployment, new))
    }
}
