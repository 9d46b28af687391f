//! TypeScript and JavaScript modules: compiled at build time, and run in QuickJS.
//!
//! A build reads modules through [`sources`] and [`compile`], and [`evaluate`] asks an engine what
//! each definition is. At run time a [`program`] takes its modules from the manifest, and borrows
//! each session's [`engine`] from the [`pool`]. The JavaScript side is in `js/`.

mod bounds;
mod brake;
mod bridge;
mod compile;
mod engine;
mod evaluate;
mod facts;
mod failure;
mod imports;
mod linker;
mod nesting;
mod pool;
mod program;
mod reply;
mod resolve;
mod sources;
mod stand_in;
mod tool;

use std::{collections::BTreeMap, path::Path, sync::Arc};

pub use bounds::Limits;
pub(crate) use evaluate::Evaluator;
pub(crate) use program::Program;
pub use stand_in::StandIn;

use crate::{
    Diagnostic,
    host::{Environment, EnvironmentError},
    inputs::Variables,
};

type StandIns = Arc<BTreeMap<String, StandIn>>;

/// A loader's options for modules, and its engines.
#[derive(Clone)]
pub(crate) struct Scripting {
    limits: Limits,
    stand_ins: StandIns,
    pool: Arc<pool::Pool>,
}

impl Scripting {
    pub(crate) fn new() -> Self {
        let limits = Limits::default();
        Self { limits, stand_ins: StandIns::default(), pool: pool::Pool::new(&limits) }
    }

    pub(crate) fn set_limits(&mut self, limits: Limits) {
        (self.limits, self.pool) = (limits, pool::Pool::new(&limits));
    }

    pub(crate) fn add_stand_in(&mut self, module: String, stand_in: StandIn) {
        Arc::make_mut(&mut self.stand_ins).insert(module, stand_in);
    }

    /// The options that can change what a build gives.
    pub(crate) fn cache_key(&self) -> String {
        format!("{} {} {:?}", self.limits.memory_bytes, self.limits.stack_bytes, self.stand_ins)
    }
}

pub(crate) fn environment(root: &Path, variables: &Variables) -> Result<Environment, Diagnostic> {
    let environment = match variables {
        Some(variables) => Environment::from_variables(root, BTreeMap::clone(variables)),
        None => Environment::from_process(root),
    };
    environment.map_err(|EnvironmentError { path, source }| {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        Diagnostic::with_fix_in(file, &format!("cannot be read: {source}"))
    })
}
