//! An agent: everything that one deployment tells a model and lets it do.

use std::{collections::BTreeMap, fmt, sync::Arc};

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
    /// An empty agent.
    fn default() -> Self {
        AgentBuilder::default().finish()
    }
}

impl Agent {
    /// A builder for an empty agent.
    pub fn builder() -> AgentBuilder {
        AgentBuilder::default()
    }

    /// A builder that starts from this agent, to extend the agent or to override its parts by name.
    pub fn to_builder(&self) -> AgentBuilder {
        let mut builder = AgentBuilder::clone(&self.parts);
        // Code added later may read results directly from its context, so all results must be loaded.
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

    /// The static tools, both local and external.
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

    /// The memory slots, sorted by name.
    pub fn memory(&self) -> &[MemorySlot] {
        &self.parts.memory
    }

    /// The resolver that says whether a session has reached its usage limit, and needs approval to continue.
    pub fn usage_limit(&self) -> Option<&dyn Resolver<bool>> {
        self.parts.usage_limit.as_deref()
    }

    /// The approval policies that every tool call must pass, in addition to the tool's own policy.
    pub fn approval_policies(&self) -> &[Arc<dyn ApprovalPolicy>] {
        &self.parts.approval_policies
    }

    /// Whether the agent has a policy for the calls of every tool, so that any call may park. A policy that is
    /// not [set](ApprovalPolicy::is_set) counts too, since it may ask where the agent runs.
    pub fn gates_all_tools(&self) -> bool {
        !self.approval_policies().is_empty()
    }

    /// The [version](Dynamic::version) of each definition of instructions, tools or skills that has one.
    pub fn resolver_versions(&self) -> BTreeMap<Source, Digest> {
        let versioned =
            |(source, version): (&Source, Option<Digest>)| Some((source.clone(), version?));
        self.parts.resolvers().filter_map(versioned).collect()
    }

    /// The name of each definition of instructions, skills or tools that has resolvers.
    pub fn resolver_sources(&self) -> impl Iterator<Item = &Source> {
        self.parts.resolvers().map(|(source, _)| source)
    }

    /// The definitions of instructions that have resolvers, in order.
    pub fn dynamic_instructions(&self) -> impl Iterator<Item = &Dynamic<Option<Instruction>>> {
        self.parts.dynamic_instructions()
    }

    /// The agent's settings, such as its model and context window.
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

/// An agent's settings, such as its model. The embedding program or the command line may override them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The agent's name, which keeps agents on one store from sharing a memory by accident.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Whether the agent comes from an old manifest format that did not store the name. Such an agent does
    /// not claim any memory namespace, so that its next build can claim the namespace under the real name.
    #[serde(skip)]
    pub is_name_unknown: bool,
    /// The model's id, such as `anthropic/claude-sonnet-5`.
    pub model: Option<String>,
    /// The model's context window, in tokens.
    pub context_window: Option<u64>,
    /// The reasoning effort, such as `low` or `high`.
    pub reasoning: Option<String>,
    /// The `modelOptions` of an `agent.ts`, for the model's client.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_options: Option<JsonText>,
    /// How full the context window may get before compaction, as a percentage from 1 to 100. Defaults to 90.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compaction_percent: Option<u8>,
    /// The id of the model that writes summaries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compaction_model: Option<String>,
    /// Whether user-role instructions are restored after a clear or a summary.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restore_context: bool,
    /// The rules by which the agent's behaviour differs from eve 0.84.0.
    #[serde(skip_serializing_if = "EveRules::is_empty")]
    pub rules: EveRules,
}

impl Settings {
    /// Returns `chosen`, with its unset fields taken from these settings.
    pub fn fill_in(&self, chosen: ModelSelection) -> ModelSelection {
        ModelSelection {
            reasoning: chosen.reasoning.or_else(|| self.reasoning.clone()),
            context_window: chosen.context_window.or(self.context_window),
            model_options: JsonText::laid_over(chosen.model_options, &self.model_options),
            id: chosen.id,
        }
    }

    /// The model for summaries. It does not inherit `reasoning`, which was chosen for the agent's main model.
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
    /// A tool that the runtime runs.
    Local(Arc<dyn Tool>),
    /// A tool that the embedding program runs. The program then submits the result.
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

    /// The tool's own approval policy. An external tool has none.
    pub fn policy(&self) -> Option<&dyn ApprovalPolicy> {
        match self {
            Self::Local(tool) => tool.policy(),
            Self::External(_) => None,
        }
    }

    /// Whether the tool has a policy that is [set](ApprovalPolicy::is_set).
    pub fn is_gated(&self) -> bool {
        self.policy().is_some_and(ApprovalPolicy::is_set)
    }
}

/// Another agent that is waiting, which the embedding program reports to the model.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ParkedAgent {
    /// The agent's name, as shown to the model.
    pub name: String,
    /// What the agent was doing, or what it is waiting for.
    pub description: String,
}
