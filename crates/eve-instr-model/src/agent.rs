//! An agent: everything that one deployment tells a model and lets it do.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    AgentBuilder, ApprovalPolicy, Digest, Dynamic, EveRules, Instruction, JsonText, ModelSelection,
    Resolver, Skill, Source, Tool, ToolSpec, Tools, host::TurnGate, memory::MemorySlot,
};

/// One deployment of an agent. It never changes, and is cheap to clone.
#[derive(Clone)]
pub struct Agent {
    pub(crate) deployment: Digest,
    pub(crate) parts: Arc<AgentBuilder>,
}

impl Default for Agent {
    /// The agent with nothing in it.
    fn default() -> Self {
        AgentBuilder::default().finish()
    }
}

impl Agent {
    /// Starts an agent with nothing in it.
    pub fn builder() -> AgentBuilder {
        AgentBuilder::default()
    }

    /// Starts from this agent, to extend it or to override parts of it by name.
    pub fn to_builder(&self) -> AgentBuilder {
        let mut builder = AgentBuilder::clone(&self.parts);
        // The code that is added may read any result straight from its context.
        builder.fills_in_results = false;
        builder
    }

    /// Identifies the deployment. Sessions drop their memos when it changes.
    pub fn deployment(&self) -> Digest {
        self.deployment
    }

    /// The instruction definitions, in source order.
    pub fn definitions(&self) -> &[Definition] {
        &self.parts.definitions
    }

    /// The static skills.
    pub fn skills(&self) -> &[Skill] {
        &self.parts.skills
    }

    /// The definitions that compute skills before each model call.
    pub fn dynamic_skills(&self) -> &[Dynamic<Vec<Skill>>] {
        &self.parts.dynamic_skills
    }

    /// The resolver that lists parked agents before each model call.
    pub fn parked_agents(&self) -> Option<&dyn Resolver<Vec<ParkedAgent>>> {
        self.parts.parked_agents.as_deref()
    }

    /// The tools.
    pub fn tools(&self) -> &[AgentTool] {
        &self.parts.tools
    }

    /// The definitions that compute tools, in source order.
    pub fn dynamic_tools(&self) -> &[Dynamic<Tools>] {
        &self.parts.dynamic_tools
    }

    /// The resolvers that choose the model. The model in [`settings`](Self::settings) is the fallback.
    pub fn dynamic_model(&self) -> Option<&Dynamic<Option<ModelSelection>>> {
        self.parts.dynamic_model.as_ref()
    }

    /// The memory slots, by name.
    pub fn memory(&self) -> &[MemorySlot] {
        &self.parts.memory
    }

    /// The resolver that says whether a session has used so much that a person must let it go on.
    pub fn usage_limit(&self) -> Option<&dyn Resolver<bool>> {
        self.parts.usage_limit.as_deref()
    }

    /// The policies that each call of a tool must pass, beside the tool's own.
    pub fn approval_policies(&self) -> &[Arc<dyn ApprovalPolicy>] {
        &self.parts.approval_policies
    }

    /// Whether the agent has a policy for the calls of every tool, so that any call may park.
    pub fn gates_all_tools(&self) -> bool {
        !self.approval_policies().is_empty()
    }

    /// The agent's own choice of model and window.
    pub fn settings(&self) -> &Settings {
        &self.parts.settings
    }

    /// The gate that admits each turn before the turn runs any of the agent's code.
    pub fn gate(&self) -> Option<&dyn TurnGate> {
        self.parts.gate.as_deref()
    }

    /// See [`AgentBuilder::filling_in_results`].
    #[doc(hidden)]
    pub fn fills_in_results(&self) -> bool {
        self.parts.fills_in_results
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Agent")
            .field("deployment", &self.deployment)
            .finish_non_exhaustive()
    }
}

/// What an agent asks for. A program or a command line may overrule it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The name by which a store tells this agent from others, so that they share no memory by accident.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Whether the agent comes from a manifest of a format that kept no name. Such an agent claims no
    /// memory, so that its next build can.
    #[serde(skip)]
    pub is_name_unknown: bool,
    /// The model's id, such as `anthropic/claude-sonnet-5`.
    pub model: Option<String>,
    /// The model's context window, in tokens.
    pub context_window: Option<u64>,
    /// How hard the model should think, such as `low` or `high`.
    pub reasoning: Option<String>,
    /// The `modelOptions` of an `agent.ts`, for the model's client.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_options: Option<JsonText>,
    /// The percentage of the window, from 1 to 100, past which room is made. The default is 90.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compaction_percent: Option<u8>,
    /// The id of the model that writes summaries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compaction_model: Option<String>,
    /// Whether user-role instructions come back after a clear or a summary.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restore_context: bool,
    /// The ways in which the agent differs from one for eve 0.84.0.
    #[serde(skip_serializing_if = "EveRules::is_empty")]
    pub rules: EveRules,
}

impl Settings {
    /// `chosen`, with these settings for whatever it leaves open.
    pub fn fill_in(&self, chosen: ModelSelection) -> ModelSelection {
        ModelSelection {
            reasoning: chosen.reasoning.or_else(|| self.reasoning.clone()),
            context_window: chosen.context_window.or(self.context_window),
            model_options: JsonText::laid_over(chosen.model_options, &self.model_options),
            id: chosen.id,
        }
    }

    /// The model for summaries. It has no reasoning level, which was chosen for the agent's own model.
    pub fn summarizer(&self) -> Option<ModelSelection> {
        let model_options = self.model_options.clone();
        Some(ModelSelection { model_options, ..self.compaction_model.as_deref()?.into() })
    }
}

/// A named source of instructions.
#[derive(Clone)]
pub struct Definition {
    /// The definition's name, which is unique in the agent.
    pub source: Source,
    /// Whether the text is static or comes from resolvers.
    pub kind: DefinitionKind,
}

/// How a definition gives its text.
#[derive(Clone)]
pub enum DefinitionKind {
    /// Fixed when the agent was built.
    Static(Instruction),
    /// Computed while a session runs.
    Dynamic(Dynamic<Option<Instruction>>),
}

/// A tool of an agent.
#[derive(Clone)]
pub enum AgentTool {
    /// The runtime can run it.
    Local(Arc<dyn Tool>),
    /// The embedding program runs it, and hands in the result.
    External(ToolSpec),
}

impl AgentTool {
    /// The tool's name, description and schema, as offered to the model.
    pub fn spec(&self) -> &ToolSpec {
        match self {
            Self::Local(tool) => tool.spec(),
            Self::External(spec) => spec,
        }
    }
}

/// Another agent that is waiting, of which the embedding program wants the model to know.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ParkedAgent {
    /// What the model should call it.
    pub name: String,
    /// What it was doing, or what it waits for.
    pub description: String,
}
