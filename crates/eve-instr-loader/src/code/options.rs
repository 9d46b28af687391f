//! Which engine runs modules, and how.

use std::{path::Path, sync::Arc};

use eve_instr_script::{
    Modules,
    engine::{Engine, Limits, Monitor, Pins, Pool, Setup, StandIns},
    module::EngineKind,
    node::Node,
    quickjs::QuickJs,
};

use super::{environment::environment, in_process::InProcess};
use crate::{Diagnostic, inputs::Variables};

#[derive(Clone, Default)]
pub(super) struct EngineOptions {
    /// The engine that overrides the project's own choice.
    pub(super) engine: Option<EngineKind>,
    pub(super) limits: Limits,
    pub(super) reuses_engines: bool,
    pub(super) stand_ins: StandIns,
    pub(super) pins: Option<Pins>,
    /// It outlasts a deployment.
    pub(super) in_process: InProcess,
}

impl EngineOptions {
    pub(super) fn builtin_pool(&self) -> Arc<Pool> {
        Pool::new(Arc::new(QuickJs), &self.limits, self.reuses_engines)
    }

    pub(super) fn setup(
        &self,
        modules: Arc<dyn Modules>,
        root: &Path,
        variables: &Variables,
        monitor: Arc<dyn Monitor>,
    ) -> Result<Setup, Diagnostic> {
        let mut setup = Setup::new(modules, root.into(), environment(root, variables)?, monitor);
        (setup.stand_ins, setup.limits) = (self.stand_ins.clone(), self.limits);
        (setup.pins, setup.is_reused) = (self.pins.clone(), self.reuses_engines);
        if self.pins.is_some() {
            setup.environment.set("TZ", "UTC");
            setup.environment.set("LC_ALL", "en_US.UTF-8");
        }
        Ok(setup)
    }
}

/// The engine of this `kind`, or why it cannot be had.
pub(super) fn engine(
    kind: EngineKind,
    root: &Path,
    variables: &Variables,
) -> Result<Arc<dyn Engine>, Diagnostic> {
    Ok(match kind {
        EngineKind::Node => Arc::new(Node::find(&environment(root, variables)?)?),
        _ => Arc::new(QuickJs),
    })
}
