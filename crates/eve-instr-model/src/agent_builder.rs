//! Builds an agent in code.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    Agent, AgentTool, ApprovalPolicy, Definition, DefinitionKind, Digest, Dynamic, Instruction,
    ModelSelection, ParkedAgent, Resolver, ResolverFn, Scope, Settings, Skill, Source, Tool,
    ToolSpec, Tools,
    host::{ExcludedSources, TurnGate},
    limits::INSTRUCTION_BYTES,
    memory::MemorySlot,
};

/// Why an agent cannot be built.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AgentError {
    /// A skill or a tool has a name that model APIs refuse, or that is reserved.
    #[error(
        "`{name}` cannot name a {kind}: use 1 to 64 ASCII letters, digits, `_` and `-`, \
         starting with a letter or a digit, and not with `eve__`"
    )]
    IllegalName {
        /// `skill`, `tool` or `memory slot`.
        kind: &'static str,
        /// The name that was refused.
        name: String,
    },
    /// A memory slot's name would give its tools illegal names, which have this form.
    #[error(
        "a memory slot's tools cannot be called `{0}`; rename the slot: a tool's name has at most 64 \
         characters, and `eve__` is reserved"
    )]
    SlotTools(String),
    /// An instruction or a skill is over the limit.
    #[error("`{name}` has {bytes} bytes, over the limit of {INSTRUCTION_BYTES}; shorten it")]
    TooLarge {
        /// The name of the instruction or skill.
        name: String,
        /// The size of the instruction or skill.
        bytes: usize,
    },
    /// Two definitions of different kinds have the same name, and so would share their memos.
    #[error("`{0}` names two definitions of different kinds; rename one")]
    SharedName(Source),
    /// A definition of skills has a resolver for a session or a turn.
    #[error(
        "`{0}` gives skills for a session or a turn, which would never run; \
         use `before_each_call`, with a memo for work that should not repeat"
    )]
    SkillScope(Source),
    /// A definition has a resolver for [`Scope::Static`].
    #[error("`{0}` has a resolver for the static scope, which would never run; use another scope")]
    StaticResolver(Source),
    /// [`AgentBuilder::without`], or a replay, named something that is not there.
    #[error("the agent has no definition, skill or tool named `{0}` to remove")]
    Unknown(String),
}

impl AgentError {
    pub(crate) fn check_name(kind: &'static str, name: &str) -> Result<(), Self> {
        let legal = name.len() <= 64
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
            && !ToolSpec::is_reserved(name);
        if legal { Ok(()) } else { Err(Self::IllegalName { kind, name: name.into() }) }
    }

    /// Refuses an instruction or a skill's body that is over the limit.
    #[doc(hidden)]
    pub fn check_size(name: &str, text: &str) -> Result<(), Self> {
        match text.len() {
            ..=INSTRUCTION_BYTES => Ok(()),
            bytes => Err(Self::TooLarge { name: name.into(), bytes }),
        }
    }
}

/// Builds an [`Agent`].
///
/// Definitions apply in the order in which they are added. Adding a definition, skill or tool under
/// a name that is taken replaces the earlier one, in its place. A definition from a folder is named
/// by its path there, such as `instructions/brief.ts`.
///
/// Resolvers that are added to one builder under the same name, for different scopes, form one definition.
#[derive(Clone, Default)]
#[must_use]
pub struct AgentBuilder {
    pub(crate) definitions: Vec<Definition>,
    pub(crate) skills: Vec<Skill>,
    pub(crate) dynamic_skills: Vec<Dynamic<Vec<Skill>>>,
    pub(crate) parked_agents: Option<Arc<dyn Resolver<Vec<ParkedAgent>>>>,
    pub(crate) tools: Vec<AgentTool>,
    pub(crate) dynamic_tools: Vec<Dynamic<Tools>>,
    pub(crate) dynamic_model: Option<Dynamic<Option<ModelSelection>>>,
    pub(crate) memory: Vec<MemorySlot>,
    pub(crate) usage_limit: Option<Arc<dyn Resolver<bool>>>,
    pub(crate) approval_policies: Vec<Arc<dyn ApprovalPolicy>>,
    pub(crate) settings: Settings,
    pub(crate) gate: Option<Arc<dyn TurnGate>>,
    pub(crate) fills_in_results: bool,
    /// The file of each static skill from a folder, by name. Neither digested nor stored.
    pub(crate) skill_sources: BTreeMap<String, Source>,
    /// The same for static tools. `ToolSpec::source` is stored, and marks a tool as dynamic.
    pub(crate) tool_sources: BTreeMap<String, Source>,
    /// Definitions added since the last build. A new resolver extends these, but replaces older definitions.
    extensible: BTreeSet<Source>,
    versions: Vec<String>,
    unknown: Option<String>,
}

impl AgentBuilder {
    /// Adds a static instruction.
    pub fn instruction(self, name: impl Into<Source>, instruction: Instruction) -> Self {
        self.definition(name.into(), DefinitionKind::Static(instruction))
    }

    /// Adds a function that runs before each model call, except summary calls. Its system text applies while
    /// the function keeps returning that text. Its user text is appended whenever the text changes.
    pub fn dynamic(
        self,
        name: impl Into<Source>,
        resolver: impl ResolverFn<Option<Instruction>>,
    ) -> Self {
        self.add_resolver(name.into(), Scope::Function, Arc::new(resolver))
    }

    /// Adds a handler that runs in a session's first turn, and whose value lasts for the session.
    pub fn on_session_start(
        self,
        name: impl Into<Source>,
        handler: impl ResolverFn<Option<Instruction>>,
    ) -> Self {
        self.add_resolver(name.into(), Scope::Session, Arc::new(handler))
    }

    /// Adds a handler that runs once a turn. Its user text is appended even if it is unchanged.
    pub fn on_turn_start(
        self,
        name: impl Into<Source>,
        handler: impl ResolverFn<Option<Instruction>>,
    ) -> Self {
        self.add_resolver(name.into(), Scope::Turn, Arc::new(handler))
    }

    /// Adds a definition that gives text for a session, a turn or a call.
    pub fn instructions_from(self, definition: Dynamic<Option<Instruction>>) -> Self {
        self.definition(definition.source().clone(), DefinitionKind::Dynamic(definition))
    }

    /// Adds a static skill.
    pub fn skill(mut self, skill: Skill) -> Self {
        put(&mut self.skills, skill, |skill| &skill.name);
        self
    }

    /// Adds a function that returns skills before each model call. They shadow same-named static skills.
    pub fn dynamic_skills(
        self,
        name: impl Into<Source>,
        resolver: impl ResolverFn<Vec<Skill>>,
    ) -> Self {
        self.skills_from(Dynamic::new(name).before_each_call(resolver))
    }

    /// Adds a definition that returns skills. [`build`](Self::build) refuses any resolver but
    /// [`Dynamic::before_each_call`].
    pub fn skills_from(mut self, skills: Dynamic<Vec<Skill>>) -> Self {
        put(&mut self.dynamic_skills, skills, |skills| skills.source().as_str());
        self
    }

    /// Sets the function that reports parked agents. The model is told whenever the list changes.
    pub fn parked_agents(self, report: impl ResolverFn<Vec<ParkedAgent>>) -> Self {
        Self { parked_agents: Some(Arc::new(report)), ..self }
    }

    /// Adds a tool.
    pub fn tool(mut self, tool: impl Tool) -> Self {
        put(&mut self.tools, AgentTool::Local(Arc::new(tool)), |tool| &tool.spec().name);
        self
    }

    /// Offers a tool that the embedding program runs itself.
    pub fn external_tool(mut self, spec: ToolSpec) -> Self {
        put(&mut self.tools, AgentTool::External(spec), |tool| &tool.spec().name);
        self
    }

    /// Adds a function that returns tools before each model call. They shadow static tools, and tools from
    /// later definitions, that have the same name.
    pub fn dynamic_tools(self, name: impl Into<Source>, resolver: impl ResolverFn<Tools>) -> Self {
        self.tools_from(Dynamic::new(name).before_each_call(resolver))
    }

    /// Adds a definition that gives tools for a session, a turn or a call.
    pub fn tools_from(mut self, definition: Dynamic<Tools>) -> Self {
        put(&mut self.dynamic_tools, definition, |tools| tools.source().as_str());
        self
    }

    /// Sets a function that chooses the model before each call. If the function returns `None`, the model in
    /// [`settings`](Self::settings) is called. If the settings name no model either, the turn fails.
    pub fn dynamic_model(self, resolver: impl ResolverFn<Option<ModelSelection>>) -> Self {
        self.model_from(Dynamic::new("model").before_each_call(resolver))
    }

    /// Sets a definition that chooses the model for a session, a turn or a call.
    pub fn model_from(self, definition: Dynamic<Option<ModelSelection>>) -> Self {
        Self { dynamic_model: Some(definition), ..self }
    }

    /// Adds a memory slot.
    pub fn memory(mut self, slot: MemorySlot) -> Self {
        put(&mut self.memory, slot, |slot| &slot.name);
        self.memory.sort_by(|left, right| left.name.cmp(&right.name));
        self
    }

    /// Sets a function that says, before each call, whether the session has reached its usage limit: see
    /// [`View::usage_since_approval`](crate::View::usage_since_approval). If so, the turn parks on a call of
    /// `eve__continue`. Approving that call resumes the turn, and denying the call cancels the turn.
    pub fn usage_limit(self, is_reached: impl ResolverFn<bool>) -> Self {
        Self { usage_limit: Some(Arc::new(is_reached)), ..self }
    }

    /// Adds an approval policy for every tool: static, dynamic or external. The strictest answer wins, among
    /// these policies and the tool's own. The built-in skill, search and paging tools need no approval.
    pub fn approval(mut self, policy: impl ApprovalPolicy) -> Self {
        self.approval_policies.push(Arc::new(policy));
        self
    }

    /// Notes the file that defines the static skill `name`, for [`without`](Self::without).
    #[doc(hidden)]
    pub fn skill_source(mut self, name: &str, source: Source) -> Self {
        self.skill_sources.insert(name.into(), source);
        self
    }

    /// Notes the file that defines the static tool `name`, for [`without`](Self::without).
    #[doc(hidden)]
    pub fn tool_source(mut self, name: &str, source: Source) -> Self {
        self.tool_sources.insert(name.into(), source);
        self
    }

    /// Removes the definition, skill, tool or memory slot with this name, or the one that was loaded
    /// from this path in an agent's folder, such as `tools/pay.ts`.
    pub fn without(mut self, name: &str) -> Self {
        let excluded = ExcludedSources { names: &[name.into()], parts: &self.clone() };
        let removed = self.definitions.extract_if(.., |d| excluded.source(&d.source)).count()
            + self.skills.extract_if(.., |skill| excluded.skill(&skill.name)).count()
            + self.dynamic_skills.extract_if(.., |d| excluded.source(d.source())).count()
            + self.tools.extract_if(.., |tool| excluded.tool(&tool.spec().name)).count()
            + self.dynamic_tools.extract_if(.., |d| excluded.source(d.source())).count()
            + self.dynamic_model.take_if(|d| excluded.source(d.source())).map_or(0, |_| 1)
            + self.memory.extract_if(.., |slot| excluded.slot(slot)).count();
        if removed == 0 {
            self.unknown = Some(name.into());
        }
        self
    }

    /// Names the agent. Agents with different names on one store share a memory only if both set the same
    /// [namespace](crate::memory::MemoryScope::namespace) explicitly.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.settings.name = Some(name.into());
        self
    }

    /// Replaces the agent's settings. A name that was set earlier is kept, unless `settings` has a name.
    pub fn settings(self, mut settings: Settings) -> Self {
        settings.name = settings.name.or(self.settings.name);
        Self { settings, ..self }
    }

    /// Sets the gate that limits concurrent turns. A turn waits there before it runs any of the agent's code.
    pub fn gate(self, gate: impl TurnGate) -> Self {
        Self { gate: Some(Arc::new(gate)), ..self }
    }

    /// Promises that all of the agent's code reads whole results only through
    /// [`SessionReader::fill_in`](crate::host::SessionReader::fill_in), so that a runtime may leave
    /// large results in its store.
    #[doc(hidden)]
    pub fn filling_in_results(self) -> Self {
        Self { fills_in_results: true, ..self }
    }

    /// Adds `version` to the deployment id. Compiled code cannot be hashed, so change the version when a
    /// resolver changes and its memos should be dropped.
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.versions.push(version.into());
        self
    }

    /// Validates names, sizes and scopes, and computes the deployment id.
    pub fn build(mut self) -> Result<Agent, AgentError> {
        if let Some(name) = self.unknown.take() {
            return Err(AgentError::Unknown(name));
        }
        self.check_sources()?;
        self.dynamic_instructions().try_for_each(Dynamic::check_scopes)?;
        self.dynamic_tools.iter().try_for_each(Dynamic::check_scopes)?;
        self.dynamic_model.iter().try_for_each(Dynamic::check_scopes)?;
        for skills in &self.dynamic_skills {
            skills.check_scopes()?;
            if skills.resolver(Scope::Session).or(skills.resolver(Scope::Turn)).is_some() {
                return Err(AgentError::SkillScope(skills.source().clone()));
            }
        }
        for slot in &self.memory {
            MemorySlot::check_name(&slot.name, slot.provider.longest_tool_name())?;
        }
        for Definition { source, kind } in &self.definitions {
            if let DefinitionKind::Static(instruction) = kind {
                AgentError::check_size(source.as_str(), instruction.content())?;
            }
        }
        self.skills.iter().try_for_each(Skill::validate)?;
        self.tools.iter().try_for_each(|tool| tool.spec().validate())?;
        Ok(self.finish())
    }

    pub(crate) fn finish(mut self) -> Agent {
        self.extensible.clear();
        Agent { deployment: self.digest(), parts: Arc::new(self) }
    }

    fn definition(mut self, source: Source, kind: DefinitionKind) -> Self {
        self.extensible.insert(source.clone());
        put(&mut self.definitions, Definition { source, kind }, |it| it.source.as_str());
        self
    }

    fn add_resolver(self, source: Source, scope: Scope, resolver: Arc<dyn Resolver>) -> Self {
        let earlier = self.definitions.iter().find(|definition| definition.source == source);
        let dynamic = match earlier.map(|definition| &definition.kind) {
            Some(DefinitionKind::Dynamic(it)) if self.extensible.contains(&source) => it.clone(),
            _ => Dynamic::new(source),
        };
        self.instructions_from(dynamic.at(scope, resolver))
    }

    /// The name of each definition, of any kind.
    pub(crate) fn sources(&self) -> impl Iterator<Item = &Source> {
        (self.definitions.iter().map(|definition| &definition.source))
            .chain(self.dynamic_skills.iter().map(Dynamic::source))
            .chain(self.dynamic_tools.iter().map(Dynamic::source))
            .chain(self.dynamic_model.as_ref().map(Dynamic::source))
    }

    pub(crate) fn dynamic_instructions(
        &self,
    ) -> impl Iterator<Item = &Dynamic<Option<Instruction>>> {
        self.definitions.iter().filter_map(|definition| match &definition.kind {
            DefinitionKind::Dynamic(code) => Some(code),
            DefinitionKind::Static(_) => None,
        })
    }

    pub(crate) fn resolvers(&self) -> impl Iterator<Item = (&Source, Option<Digest>)> {
        (self.dynamic_instructions().map(|it| (it.source(), it.version())))
            .chain(self.dynamic_skills.iter().map(|it| (it.source(), it.version())))
            .chain(self.dynamic_tools.iter().map(|it| (it.source(), it.version())))
    }

    fn check_sources(&self) -> Result<(), AgentError> {
        let mut seen = BTreeSet::new();
        match self.sources().find(|source| !seen.insert(*source)) {
            Some(source) => Err(AgentError::SharedName(source.clone())),
            None => Ok(()),
        }
    }

    fn digest(&self) -> Digest {
        let definitions = self.definitions.iter().map(|Definition { source, kind }| match kind {
            DefinitionKind::Static(instruction) => (source, Some(instruction), [false; 3]),
            DefinitionKind::Dynamic(dynamic) => (source, None, dynamic.outline().1),
        });
        // The agent's own version covers all of its code. Without one, the resolvers' versions stand in.
        let of_resolvers = (self.resolvers().map(|(_, version)| version))
            .chain(self.dynamic_model.iter().map(Dynamic::version))
            .filter_map(|version| Some(version?.to_string()));
        let versions =
            if self.versions.is_empty() { &of_resolvers.collect() } else { &self.versions };
        let outline = (
            versions,
            definitions.collect::<Vec<_>>(),
            &self.skills,
            self.dynamic_skills.iter().map(Dynamic::source).collect::<Vec<_>>(),
            self.tools.iter().map(AgentTool::spec).collect::<Vec<_>>(),
            // The agent's name is left out of the id, because the name does not affect any prompt.
            Settings { name: None, ..self.settings.clone() },
        );
        let tools: Vec<_> = self.dynamic_tools.iter().map(Dynamic::outline).collect();
        let model = self.dynamic_model.as_ref().map(Dynamic::outline);
        let memory: Vec<_> =
            self.memory.iter().map(|slot| (&slot.name, &slot.description)).collect();
        // Omit these three when all are empty, so that agents that predate them keep their ids and memos.
        let json = if tools.is_empty() && model.is_none() && memory.is_empty() {
            serde_json::to_vec(&outline)
        } else {
            serde_json::to_vec(&(outline, tools, model, memory))
        };
        Digest::of(json.expect("plain data always serializes"))
    }
}

fn put<T>(items: &mut Vec<T>, item: T, name: impl Fn(&T) -> &str) {
    match items.iter().position(|other| name(other) == name(&item)) {
        Some(index) => items[index] = item,
        None => items.push(item),
    }
}
