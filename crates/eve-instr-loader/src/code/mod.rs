//! Definitions that are TypeScript or JavaScript modules.
//!
//! [`build`] asks an engine what each one is. After that, [`run`] makes a
//! manifest's code into resolvers and tools, which run in the instance of whichever session calls.

mod build;
mod environment;
mod in_process;
mod options;
mod run;
mod tool_body;

use std::{path::Path, sync::Arc};

pub(crate) use environment::environment;
use eve_instr_model::Digest;
use eve_instr_script::{
    compiler::{Sources, with_installed_packages},
    engine::{Limits, Monitor, Pins, Pool, StandIn},
    module::EngineKind,
    quickjs,
};
use options::EngineOptions;

use crate::{
    Diagnostic,
    inputs::Variables,
    manifest::Manifest,
    module_support::{Linked, ModuleReader, ModuleSupport, Place},
    project::Project,
};

/// A loader's options for modules, and its pool of the built-in engine's instances.
#[derive(Clone)]
pub(crate) struct Scripting {
    options: EngineOptions,
    pool: Arc<Pool>,
}

impl Scripting {
    pub(crate) fn new() -> Self {
        let options = EngineOptions::default();
        Self { pool: options.builtin_pool(), options }
    }

    pub(crate) fn set_limits(&mut self, limits: Limits) {
        self.options.limits = limits;
        self.pool = self.options.builtin_pool();
    }

    pub(crate) fn set_reuse(&mut self, reuses: bool) {
        self.options.reuses_engines = reuses;
        self.pool = self.options.builtin_pool();
    }

    pub(crate) fn set_engine(&mut self, engine: EngineKind) {
        self.options.engine = Some(engine);
    }

    pub(crate) fn set_pins(&mut self, pins: Pins) {
        (self.options.pins, self.options.in_process) = (Some(pins), Default::default());
    }

    pub(crate) fn add_stand_in(&mut self, module: String, stand_in: StandIn) {
        Arc::make_mut(&mut self.options.stand_ins).insert(module, stand_in);
    }
}

impl ModuleSupport for Scripting {
    fn cache_key(&self) -> String {
        let EngineOptions { engine, limits, stand_ins, .. } = &self.options;
        format!("{engine:?} {} {} {stand_ins:?}", limits.memory_bytes, limits.stack_bytes)
    }

    fn time_limits(&self) -> String {
        format!("{:?} {:?}", self.options.limits.module_deadline, self.options.limits.busy_time)
    }

    fn is_pinned(&self) -> bool {
        self.options.pins.is_some()
    }

    fn pinned(&self, pins: Pins) -> Arc<dyn ModuleSupport> {
        let mut pinned = self.clone();
        pinned.set_pins(pins);
        Arc::new(pinned)
    }

    fn engine(&self) -> Option<EngineKind> {
        self.options.engine
    }

    fn reader(
        &self,
        project: &Project,
        variables: &Variables,
        engine: EngineKind,
    ) -> Result<Box<dyn ModuleReader>, Diagnostic> {
        Ok(Box::new(build::Evaluator::new(project, &self.options, variables, engine)?))
    }

    fn precompile(&self, manifest: &Manifest, root: &Path, stamp: Digest) -> Option<Vec<u8>> {
        struct Unheard;
        impl Monitor for Unheard {
            fn refused(&self, _: Diagnostic) {}
        }

        let entries = run::of_every_turn(manifest);
        if entries.is_empty() || !manifest.engine.is_builtin() {
            return None;
        }
        let modules = Arc::new(manifest.modules.clone());
        let setup = self.options.setup(modules, root, &None, Arc::new(Unheard)).ok()?;
        Some(quickjs::save_bytecode(Arc::new(setup), &manifest.modules, entries, stamp.as_ref()))
    }

    fn restore(&self, manifest: &Manifest, bytecode: &[u8], stamp: Digest) {
        quickjs::restore_bytecode(&manifest.modules, bytecode, stamp.as_ref());
    }

    fn link(&self, manifest: &Manifest, place: Place<'_>) -> Result<Linked, Diagnostic> {
        let mut installed;
        let mut manifest = manifest;
        if manifest.engine == EngineKind::Node {
            let project = Project::open(place.root.into(), None);
            let sources = Sources::new(Arc::new(project), Vec::new(), EngineKind::Node);
            installed = manifest.clone();
            installed.modules = with_installed_packages(&manifest.modules, &sources);
            manifest = &installed;
        }
        let pool = match self.options.engine.unwrap_or(manifest.engine) {
            EngineKind::Builtin if manifest.engine.is_builtin() => self.pool.clone(),
            EngineKind::Builtin => {
                let problem = Diagnostic::new("the manifest", "was built for Node");
                return Err(problem.fix("use `--engine node`, or build the agent again"));
            }
            // Each agent has a process of its own.
            kind => {
                let engine = options::engine(kind, place.root, place.variables)?;
                Pool::new(engine, &self.options.limits, false)
            }
        };
        run::link(manifest, &self.options, &pool, place)
    }
}
