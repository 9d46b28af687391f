//! Which engine runs modules, and how.

use std::{path::Path, sync::Arc};

use eve_instr_script::{
    Modules,
    engine::{Engine, Limits, Monitor, Pins, Pool, Setup, StandIns},
};

use super::environment::environment;
use crate::{Diagnostic, inputs::Variables};

#[derive(Clone)]
pub(super) struct EngineOptions {
    pub(super) engine: Arc<dyn Engine>,
    pub(super) limits: Limits,
    pub(super) stand_ins: StandIns,
    pub(super) pins: Option<Pins>,
}

impl EngineOptions {
    pub(super) fn pool(&self) -> Arc<Pool> {
        Pool::new(self.engine.clone(), &self.limits)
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
        setup.pins = self.pins.clone();
        Ok(setup)
    }
}
