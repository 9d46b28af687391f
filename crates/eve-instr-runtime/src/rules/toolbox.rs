//! The tools of one call: the agent's static tools, and its dynamic tools.

use std::{
    borrow::Borrow,
    collections::HashMap,
    num::NonZeroUsize,
    sync::{Arc, OnceLock},
};

use eve_instr_model::{
    AgentTool, Digest, EveRule, EveRules, ToolCall, ToolSpec, Tools, is_blank,
    limits::DYNAMIC_TOOLS,
};
use eve_instr_schema::{Schema, SchemaError};
use lru::LruCache;
use parking_lot::Mutex;
use serde::de::IgnoredAny;

use crate::{Error, builtins::search};

/// The tools that one model call can use, with their compiled schemas. It is cheap to clone.
#[derive(Clone)]
pub(crate) struct Toolbox {
    tools: Arc<[Arc<CallableTool>]>,
    /// Built-in tools that are offered whatever the resolvers return, to keep the prompt cache valid.
    built_in: Arc<[ToolSpec]>,
    has_deferred_skills: bool,
    /// The tools that the prompt lists.
    pub(crate) listed: Arc<[ToolSpec]>,
    /// The tools that the model must search for.
    pub(super) deferred: Arc<[ToolSpec]>,
}

struct CallableTool {
    tool: AgentTool,
    /// Compiled when it is first needed.
    schema: OnceLock<Result<Schema, SchemaError>>,
}

/// A cache of the digests of valid schemas. Dynamic tools are rebuilt for each call, and the cache avoids
/// compiling their schemas each time.
pub(crate) struct ValidSchemas(Mutex<LruCache<Digest, ()>>);

impl Default for ValidSchemas {
    fn default() -> Self {
        let capacity = const { NonZeroUsize::new(4 * DYNAMIC_TOOLS).expect("not zero") };
        Self(Mutex::new(crate::lru_cache::growing_to(capacity)))
    }
}

impl Toolbox {
    pub(super) fn new(
        tools: &[AgentTool],
        built_in: Arc<[ToolSpec]>,
        has_deferred_skills: bool,
    ) -> Self {
        let tools = tools.iter().cloned().map(CallableTool::new).collect();
        Self::of(tools, built_in, has_deferred_skills)
    }

    /// Adds the `dynamic` tools. Each replaces a static tool of the same name, unless the `rules` let the
    /// static tool win. If two dynamic tools share a name, the first wins.
    pub(crate) fn with(&self, dynamic: Tools, has_deferred_skills: bool, rules: EveRules) -> Self {
        if dynamic.is_empty() && has_deferred_skills == self.has_deferred_skills {
            return self.clone();
        }
        let mut tools = self.tools.to_vec();
        // The index of each static tool, until a dynamic tool replaces that tool.
        let mut places: HashMap<&str, Option<usize>> = HashMap::new();
        places.extend(self.tools.iter().zip(0..).map(|(own, at)| (own.name(), Some(at))));
        for tool in &dynamic {
            let callable = || CallableTool::new(AgentTool::Local(tool.clone()));
            match places.insert(&tool.spec().name, None) {
                None => tools.push(callable()),
                Some(Some(place)) if !rules.has(EveRule::StaticToolWins) => {
                    tools[place] = callable()
                }
                Some(_) => {}
            }
        }
        Self::of(tools, self.built_in.clone(), has_deferred_skills)
    }

    fn of(
        tools: Vec<Arc<CallableTool>>,
        built_in: Arc<[ToolSpec]>,
        has_deferred_skills: bool,
    ) -> Self {
        let specs = tools.iter().map(|callable| callable.tool.spec().clone());
        let (deferred, mut listed): (Vec<_>, Vec<_>) = specs.partition(|spec| spec.deferred);
        listed.extend_from_slice(&built_in);
        if has_deferred_skills || !deferred.is_empty() {
            listed.push(search::search_tool());
        }
        if !deferred.is_empty() {
            listed.push(search::call_tool());
        }
        let (tools, listed, deferred) = (tools.into(), listed.into(), deferred.into());
        Self { tools, built_in, has_deferred_skills, listed, deferred }
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&AgentTool> {
        self.find(name).map(|callable| &callable.tool)
    }

    /// Whether the tool of this name is still the one that was `offered`, so that its call may run.
    pub(crate) fn still_has(&self, offered: &ToolSpec) -> bool {
        self.tool(&offered.name).is_some_and(|tool| match tool {
            AgentTool::Local(tool) => tool.is_same_as(offered),
            AgentTool::External(spec) => spec.is_same_tool_as(offered),
        })
    }

    /// The announcement that there are deferred tools or skills, if there are any.
    pub(super) fn search_notice(&self) -> Option<&'static str> {
        search::notice(!self.deferred.is_empty(), self.has_deferred_skills)
    }

    /// Applies [`repair_arguments`] with the schemas of these tools.
    pub(super) fn repair(&self, call: &mut ToolCall) {
        repair_arguments(call, &self.deferred, |name| self.schema_for(name)?.as_ref().ok());
    }

    /// Refuses a tool whose schema is invalid, since every call of that tool would fail.
    pub(crate) fn check_schemas(&self, known: &ValidSchemas) -> Result<(), Error> {
        for callable in self.tools.iter() {
            let (tool, spec) = (&callable.tool, callable.tool.spec());
            if matches!(tool, AgentTool::Local(tool) if tool.has_valid_schema())
                || matches!(callable.schema.get(), Some(Ok(_)))
            {
                continue;
            }
            let digest = Digest::of(spec.input_schema.as_str());
            if known.0.lock().get(&digest).is_none() {
                if let Err(why) = callable.compiled() {
                    return Err(Error::InvalidToolSchema {
                        tool: spec.name.clone(),
                        why: why.clone(),
                    });
                }
                known.0.lock().put(digest, ());
            }
        }
        Ok(())
    }

    /// Says why the arguments of `call` are invalid, if they are.
    pub(super) fn check_input(&self, call: &ToolCall) -> Result<(), String> {
        match self.schema_for(&call.name) {
            Some(Ok(schema)) => schema.check(&call.arguments).map_err(|why| why.to_string()),
            Some(Err(why)) => Err(format!("the tool's schema is invalid: {why}")),
            None => serde_json::from_str(&call.arguments)
                .map(|IgnoredAny| ())
                .map_err(|why| why.to_string()),
        }
    }

    fn find(&self, name: &str) -> Option<&CallableTool> {
        self.tools.iter().map(|callable| &**callable).find(|callable| callable.name() == name)
    }

    /// The compiled schema of tool `name`. `None` if the tool is unknown or validates its own input.
    fn schema_for(&self, name: &str) -> Option<&Result<Schema, SchemaError>> {
        let callable = self.find(name)?;
        let checks_itself = matches!(&callable.tool, AgentTool::Local(tool) if tool.checks_input());
        (!checks_itself).then(|| callable.compiled())
    }
}

impl CallableTool {
    fn new(tool: AgentTool) -> Arc<Self> {
        Arc::new(Self { tool, schema: OnceLock::new() })
    }

    fn compiled(&self) -> &Result<Schema, SchemaError> {
        self.schema.get_or_init(|| Schema::compile(self.tool.spec().input_schema.as_str()))
    }

    fn name(&self) -> &str {
        &self.tool.spec().name
    }
}

/// Turns blank arguments into `{}`, and fills in the defaults of the tool that `call` runs, which
/// may be a `deferred` tool that `call` wraps. `schema_of` finds a schema by its tool's name.
pub(crate) fn repair_arguments<S: Borrow<Schema>>(
    call: &mut ToolCall,
    deferred: &[ToolSpec],
    schema_of: impl FnOnce(&str) -> Option<S>,
) {
    if is_blank(&call.arguments) {
        call.arguments = "{}".into();
    }
    let inner = search::inner_call(call, deferred);
    let ToolCall { name, arguments, .. } = inner.as_ref().unwrap_or(&*call);
    let Some(schema) = schema_of(name.as_str()) else { return };
    let Some(filled) = Schema::with_defaults(schema.borrow(), arguments) else { return };
    call.arguments = if inner.is_some() { search::outer_arguments(name, &filled) } else { filled };
}
