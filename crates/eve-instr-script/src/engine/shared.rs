//! One instance for all of an agent's sessions.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{config::InstanceConfig, contract::Engine, failure::Failure, runner::Runner};

/// The instance that takes new jobs. A replaced instance ends when its last job does.
#[derive(Default)]
pub(super) struct SharedInstance(Mutex<Option<(Arc<InstanceConfig>, Arc<Runner>)>>);

impl SharedInstance {
    /// The shared instance. Starts one if there is no usable instance for `config`.
    pub(super) fn runner(
        &self,
        engine: &dyn Engine,
        config: &Arc<InstanceConfig>,
    ) -> Result<Arc<Runner>, Failure> {
        let mut current = self.0.lock();
        if let Some((made_from, runner)) = &*current
            && Arc::ptr_eq(made_from, config)
            && runner.is_usable()
        {
            return Ok(runner.clone());
        }
        let mut runner = Runner::start(engine, config.clone())?;
        runner.is_shared = true;
        Ok(current.insert((config.clone(), Arc::new(runner))).1.clone())
    }
}
