//! Instructions, skills, tools and models that are computed while a session runs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{AgentError, Digest, JsonText, Resolver, ResolverFn, Scope, Source, Tool};

/// The tools that a resolver offers.
pub type Tools = Vec<Arc<dyn Tool>>;

/// What a diff is told about the tools of a resolver or a memory, which exist only in sessions.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolSet {
    /// The version of all the code that the tools may run, including packages. A diff takes a new version
    /// to mean that parked calls of the tools would be refused.
    pub version: String,
    /// Whether the tools may have approval policies of their own. The default is `true`.
    pub may_ask: bool,
}

impl Default for ToolSet {
    fn default() -> Self {
        Self { version: String::new(), may_ask: true }
    }
}

/// A named source of instructions, skills, tools or a model, with a resolver for each scope at which
/// it runs. The text of all scopes applies. For tools and the model, the narrowest scope wins.
///
/// ```
/// use eve_instr_model::{Agent, Dynamic};
///
/// let by_plan = Dynamic::new("model").on_session_start(async |ctx| {
///     let is_gold = ctx.caller().is_some_and(|caller| caller.attribute("plan") == Some("gold"));
///     Ok(Some(if is_gold { "openai/gpt-5" } else { "openai/gpt-5-mini" }.into()))
/// });
/// let agent = Agent::builder().model_from(by_plan);
/// ```
#[must_use]
pub struct Dynamic<T> {
    source: Source,
    version: Option<Digest>,
    tool_set: ToolSet,
    /// One optional resolver per scope, in the order of `SCOPES`.
    resolvers: [Option<Arc<dyn Resolver<T>>>; 3],
    /// Whether a resolver was given for `Scope::Static`, which the agent's build refuses.
    has_static_resolver: bool,
}

impl<T: 'static> Dynamic<T> {
    /// The scopes at which a resolver can run, widest first.
    pub const SCOPES: [Scope; 3] = [Scope::Session, Scope::Turn, Scope::Function];

    /// A definition with no resolvers yet.
    pub fn new(name: impl Into<Source>) -> Self {
        Self {
            source: name.into(),
            version: None,
            tool_set: ToolSet::default(),
            resolvers: [None, None, None],
            has_static_resolver: false,
        }
    }

    /// Sets the resolver that runs in a session's first turn. Its value lasts for the session.
    ///
    /// Code cannot be stored, so a process that takes the session over reruns a tool resolver, with the first
    /// turn's context. The model is still offered the tools from that first turn.
    pub fn on_session_start(self, resolver: impl ResolverFn<T>) -> Self {
        self.at(Scope::Session, Arc::new(resolver))
    }

    /// Sets the resolver that runs once a turn. Its value lasts for the turn.
    pub fn on_turn_start(self, resolver: impl ResolverFn<T>) -> Self {
        self.at(Scope::Turn, Arc::new(resolver))
    }

    /// Sets the resolver that runs before each model call, except summary calls. Its value lasts one call.
    pub fn before_each_call(self, resolver: impl ResolverFn<T>) -> Self {
        self.at(Scope::Function, Arc::new(resolver))
    }

    /// Sets a [`Resolver`] type of your own for one of [`SCOPES`](Self::SCOPES). The agent's build refuses
    /// any other scope.
    pub fn at(mut self, scope: Scope, resolver: Arc<dyn Resolver<T>>) -> Self {
        match Self::SCOPES.iter().position(|other| *other == scope) {
            Some(index) => self.resolvers[index] = Some(resolver),
            None => self.has_static_resolver = true,
        }
        self
    }

    /// Sets a digest of the resolvers' code. A session stores the digest, so that a diff or a replay can skip
    /// a resolver that has not been edited. If the agent has a `version` of its own, change that too.
    pub fn with_version(self, version: Digest) -> Self {
        Self { version: Some(version), ..self }
    }

    /// The digest that was set with [`with_version`](Self::with_version).
    pub fn version(&self) -> Option<Digest> {
        self.version
    }

    /// The definition's name, which is unique in the agent.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The resolver that runs at `scope`, if there is one.
    pub fn resolver(&self, scope: Scope) -> Option<&dyn Resolver<T>> {
        self.resolvers[Self::SCOPES.iter().position(|other| *other == scope)?].as_deref()
    }

    pub(crate) fn check_scopes(&self) -> Result<(), AgentError> {
        if self.has_static_resolver {
            Err(AgentError::StaticResolver(self.source.clone()))
        } else {
            Ok(())
        }
    }

    /// The name, and the scopes that have a resolver, for the deployment's id.
    pub(crate) fn outline(&self) -> (&Source, [bool; 3]) {
        (&self.source, self.resolvers.each_ref().map(Option::is_some))
    }
}

impl Dynamic<Tools> {
    /// Describes the resolvers' tools to a diff.
    pub fn with_tool_set(self, tool_set: ToolSet) -> Self {
        Self { tool_set, ..self }
    }

    /// The description that was set with [`with_tool_set`](Self::with_tool_set).
    pub fn tool_set(&self) -> &ToolSet {
        &self.tool_set
    }
}

impl<T> Clone for Dynamic<T> {
    fn clone(&self) -> Self {
        Self {
            source: self.source.clone(),
            version: self.version,
            tool_set: self.tool_set.clone(),
            resolvers: self.resolvers.clone(),
            has_static_resolver: self.has_static_resolver,
        }
    }
}

/// The model that a resolver chose. A plain id converts into one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelSelection {
    /// The model's id, such as `anthropic/claude-sonnet-5`.
    pub id: String,
    /// The reasoning effort, such as `low` or `high`. The default is the agent's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,
    /// The context window, in tokens. The default is the agent's setting, or else the model family's window.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
    /// The `modelOptions` for the model's client. They are merged over the agent's `modelOptions`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_options: Option<JsonText>,
}

impl ModelSelection {
    /// Sets the model's context window.
    #[must_use]
    pub fn context_window(self, tokens: u64) -> Self {
        Self { context_window: Some(tokens), ..self }
    }

    /// Sets the reasoning effort, such as `low` or `high`.
    #[must_use]
    pub fn reasoning(self, level: impl Into<String>) -> Self {
        Self { reasoning: Some(level.into()), ..self }
    }
}

impl From<String> for ModelSelection {
    fn from(id: String) -> Self {
        Self { id, reasoning: None, context_window: None, model_options: None }
    }
}

impl From<&str> for ModelSelection {
    fn from(id: &str) -> Self {
        id.to_owned().into()
    }
}
