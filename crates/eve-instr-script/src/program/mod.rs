//! A manifest's code, as the resolvers and tools of an agent.

mod approval;
mod drift;
mod memory;
mod numbers;
mod script;
mod tool;

use std::sync::Arc;

use eve_instr_model::{
    ApprovalPolicy, BoxError, Context, Digest, Dynamic, Hasher, Instruction, ModelSelection,
    ResolverFn, Scope, Settings, Skill, Source, Tool, ToolSet, Tools, host::TurnGate,
    memory::MemorySlot,
};
use eve_instr_node_apis::{pack_bytecode, unpack_bytecode};
use parking_lot::Mutex;

use self::{
    approval::ScriptApprovalPolicy, drift::BuiltDefinition, script::DefinitionHandle,
    tool::ScriptTool,
};
use crate::{
    compiler::{ProjectModules, with_installed_packages},
    definitions::{DynamicToolsBody, MemoryBody, SessionSettings, ToolBody},
    diagnostic::Diagnostic,
    engine::{
        InstanceConfig, Pool, PoolGate,
        requests::{CheckUsage, ResolveInstruction, ResolveModel, ResolveSkills, ResolveTools},
    },
    engines::{EngineOptions, find_engine},
    in_process::InMemoryBackend,
    module::{EngineKind, ModuleGraph, Target, own_modules},
    project::ProjectFiles,
    quickjs::WorkerHandle,
};

/// The code of one agent. The resolvers and tools that it returns run in the calling session's instance.
pub struct Program {
    modules: Arc<ModuleGraph>,
    config: Arc<InstanceConfig>,
    pool: Arc<Pool>,
    in_process: InMemoryBackend,
    /// Whether to warn if a dynamic instruction, a dynamic tool, a memory slot or `agent.ts` differs from the
    /// build's record. This costs one engine request for each definition. Static tools are always compared.
    pub checks_drift: bool,
}

impl Program {
    /// Links `modules`, which were built for the engine `built_for`. `warn` is called on any thread
    /// with each problem that fails no call, and may get the same problem many times.
    pub fn new(
        options: &EngineOptions,
        project: Arc<dyn ProjectFiles>,
        modules: &ModuleGraph,
        built_for: EngineKind,
        warn: impl Fn(Diagnostic) + Send + Sync + 'static,
    ) -> Result<Self, Diagnostic> {
        let pool = match options.engine.unwrap_or(built_for) {
            EngineKind::Builtin if built_for.is_builtin() => options.builtin_pool(),
            EngineKind::Builtin => {
                let problem = Diagnostic::new("the manifest", "was built for Node");
                return Err(problem.fix("use `--engine node`, or build the agent again"));
            }
            // Each agent has a process of its own.
            kind => Pool::new(find_engine(kind, &*project)?, &options.limits, false),
        };
        check_stand_ins(modules, options)?;
        let modules = Arc::new(if built_for.is_builtin() {
            modules.clone()
        } else {
            with_installed_packages(
                modules,
                &ProjectModules::new(project.clone(), Vec::new(), built_for),
            )
        });
        let config = Arc::new(options.config(modules.clone(), &*project, Arc::new(warn))?);
        Ok(Self {
            modules,
            config,
            pool,
            in_process: options.in_process.clone(),
            checks_drift: false,
        })
    }

    /// Starts the first session's instance now, and has it compile the definitions `entries`.
    pub fn preload(&self, entries: Vec<Arc<str>>) {
        self.pool.start_ahead(&self.config, entries);
    }

    /// Compiles the definitions `entries` for the built-in engine, and runs none of them. A later
    /// process can give the bytes to [`Self::restore_bytecode`].
    ///
    /// `stamp` must be a digest of the modules and of eve-instr's own code. The engine trusts
    /// bytecode, so keep the bytes where only someone who may run code as this user can write.
    pub fn save_bytecode(&self, entries: Vec<Arc<str>>, stamp: Digest) -> Vec<u8> {
        WorkerHandle::compile(self.config.clone(), entries);
        let modules = self.modules.iter();
        let compiled =
            modules.filter_map(|(id, it)| Some((id.clone(), it.bytecode.0.get()?.clone())));
        pack_bytecode(&compiled.collect(), stamp.as_ref())
    }

    /// Loads saved bytecode, so that sessions skip parsing. Bytes saved under another `stamp` are ignored.
    pub fn restore_bytecode(&self, bytes: &[u8], stamp: Digest) {
        for (id, bytecode) in unpack_bytecode(bytes, stamp.as_ref()).unwrap_or_default() {
            if let Some(module) = self.modules.get(&id) {
                module.bytecode.0.set(bytecode).ok();
            }
        }
    }

    /// The gate that makes a turn wait for an instance before its deadlines start.
    pub fn gate(&self) -> impl TurnGate + use<> {
        PoolGate(self.pool.clone())
    }

    /// The dynamic instruction in `module`.
    pub fn instruction(
        &self,
        source: &Source,
        module: &str,
        scopes: &[Scope],
    ) -> Dynamic<Option<Instruction>> {
        let script = self.script(module, Some(BuiltDefinition::Instruction(scopes.into())));
        let instruction = at_scopes(source, scopes, move |scope, context| async move {
            let authored = script.ask(&ResolveInstruction { scope }, context).await?;
            Ok(authored.map(|(role, content)| Instruction::new(role, content)))
        });
        instruction.with_version(self.version_of(module))
    }

    /// A digest of the code of `module`, and of the project's own modules that it may load.
    pub fn version_of(&self, module: &str) -> Digest {
        // Packages are excluded: how a package is pruned depends on all of the agent's modules.
        let mut version = Hasher::default();
        for module in own_modules(&self.modules, module).values() {
            version.field(&module.code);
        }
        version.finish()
    }

    /// The dynamic skills in `module`. If the module returns a single skill, its name is `name`.
    pub fn skills(&self, module: &str, name: &str) -> impl ResolverFn<Vec<Skill>> + use<> {
        // Skills cannot drift: the build records none of their handlers, so the ones here apply.
        let (script, name) = (self.script(module, None), name.to_owned());
        async move |context: Context| {
            Ok::<_, BoxError>(script.ask(&ResolveSkills { name }, context).await?)
        }
    }

    /// A static tool.
    pub fn tool(&self, body: &ToolBody) -> impl Tool + use<> {
        ScriptTool { script: self.script(&body.module, None), body: body.clone() }
    }

    /// A definition that returns tools in sessions.
    pub fn dynamic_tools(&self, source: &Source, body: &DynamicToolsBody) -> Dynamic<Tools> {
        let DynamicToolsBody { module, name, scopes, version } = body.clone();
        let script = self.script(&module, Some(BuiltDefinition::Tools(scopes)));
        let tools = at_scopes(source, &body.scopes, move |scope, context| async move {
            let request = |offer| ResolveTools { scope, name, offer };
            tool::resolve_tools(&script, &version, context, request).await
        });
        tools
            .with_version(self.version_of(&module))
            .with_tool_set(ToolSet { version: body.version.clone(), may_ask: true })
    }

    /// A memory slot.
    pub fn memory(&self, source: &Source, body: &MemoryBody) -> MemorySlot {
        let script = self.script(&body.module, Some(BuiltDefinition::Memory(body.parts.clone())));
        memory::slot(script, source, body, &self.in_process)
    }

    /// The code of `agent.ts`: its dynamic model, and its `limits` function. `settings` are the fixed
    /// settings from the same file.
    pub fn settings(
        &self,
        source: &Source,
        settings: &Settings,
        body: &SessionSettings,
    ) -> (Dynamic<Option<ModelSelection>>, impl ResolverFn<bool> + use<>) {
        let recorded = BuiltDefinition::Settings(settings.clone().into(), body.clone());
        let script = self.script(&body.module, Some(recorded));
        let for_usage = script.clone();
        let model = at_scopes(source, &body.model_scopes, move |scope, context| async move {
            Ok(script.ask(&ResolveModel { scope }, context).await?)
        });
        (model, async move |context| Ok(for_usage.ask(&CheckUsage {}, context).await?))
    }

    /// The `approval` of the `agent.ts` in `module`. `was_set` says whether the build saw a policy.
    pub fn approval(&self, module: &str, was_set: bool) -> impl ApprovalPolicy + use<> {
        ScriptApprovalPolicy { script: self.script(module, None), was_set }
    }

    fn script(&self, module: &str, recorded: Option<BuiltDefinition>) -> DefinitionHandle {
        DefinitionHandle {
            config: self.config.clone(),
            pool: self.pool.clone(),
            module: module.into(),
            offer: None,
            unchecked: Arc::new(Mutex::new(recorded.filter(|_| self.checks_drift))),
        }
    }
}

/// A definition that calls `resolve` at each of `scopes`.
fn at_scopes<T: 'static, F>(
    source: &Source,
    scopes: &[Scope],
    resolve: impl FnOnce(Scope, Context) -> F + Clone + Send + Sync + 'static,
) -> Dynamic<T>
where
    F: Future<Output = Result<T, BoxError>> + Send + 'static,
{
    scopes.iter().fold(Dynamic::new(source.clone()), |definition, &scope| {
        let resolve = resolve.clone();
        definition.at(scope, Arc::new(move |context: Context| resolve(scope, context)))
    })
}

fn check_stand_ins(modules: &ModuleGraph, options: &EngineOptions) -> Result<(), Diagnostic> {
    for (id, module) in modules {
        for target in module.targets() {
            if let Target::StandIn(name) = target
                && !options.stand_ins.contains_key(name)
            {
                let message = format!("was built with a stand-in for `{name}`, and has none");
                return Err(Diagnostic::new(id, message).fix("add it with `Loader::stand_in`"));
            }
        }
    }
    Ok(())
}
