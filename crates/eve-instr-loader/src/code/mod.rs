//! Definitions that are TypeScript or JavaScript modules.
//!
//! During a build, [`evaluate`] asks an engine what each one is. After it, [`link`] makes a
//! manifest's code into resolvers and tools, which run in the instance of whichever session calls.

mod dynamic;
mod environment;
mod evaluate;
mod files;
mod link;
mod memory;
mod options;
mod recorder;
mod script;
mod tool;

use std::sync::Arc;

pub(crate) use environment::environment;
use eve_instr_script::{
    engine::{Limits, Pins, Pool, StandIn},
    quickjs::QuickJs,
};
use options::EngineOptions;

use crate::{
    Diagnostic,
    inputs::Variables,
    manifest::Manifest,
    module_support::{Linked, ModuleReader, ModuleSupport, Place},
    project::Project,
};

/// A loader's options for modules, and its pool of instances.
#[derive(Clone)]
pub(crate) struct Scripting {
    options: EngineOptions,
    pool: Arc<Pool>,
}

impl Scripting {
    pub(crate) fn new() -> Self {
        let (limits, stand_ins) = Default::default();
        let options = EngineOptions { engine: Arc::new(QuickJs), limits, stand_ins, pins: None };
        Self { pool: options.pool(), options }
    }

    pub(crate) fn set_limits(&mut self, limits: Limits) {
        self.options.limits = limits;
        self.pool = self.options.pool();
    }

    pub(crate) fn set_pins(&mut self, pins: Pins) {
        self.options.pins = Some(pins);
    }

    pub(crate) fn add_stand_in(&mut self, module: String, stand_in: StandIn) {
        Arc::make_mut(&mut self.options.stand_ins).insert(module, stand_in);
    }
}

impl ModuleSupport for Scripting {
    fn cache_key(&self) -> String {
        let EngineOptions { limits, stand_ins, .. } = &self.options;
        format!("{} {} {stand_ins:?}", limits.memory_bytes, limits.stack_bytes)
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

    fn reader(&self, project: &Project, variables: &Variables) -> Box<dyn ModuleReader> {
        Box::new(evaluate::Evaluator::new(project, &self.options, variables))
    }

    fn link(&self, manifest: &Manifest, place: Place<'_>) -> Result<Linked, Diagnostic> {
        link::link(manifest, &self.options, &self.pool, place)
    }
}
