//! One instance for all of an agent's sessions.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{contract::Engine, failure::Failure, runner::Runner, setup::Setup};

/// The instance that takes new jobs. A replaced instance ends when its last job does.
#[derive(Default)]
pub(super) struct Shared(Mutex<Option<(Arc<Setup>, Arc<Runner>)>>);

impl Shared {
    /// The shared instance. Starts one if there is no usable instance for `setup`.
    pub(super) fn runner(
        &self,
        engine: &dyn Engine,
        setup: &Arc<Setup>,
    ) -> Result<Arc<Runner>, Failure> {
        let mut current = self.0.lock();
        if let Some((made_from, runner)) = &*current
            && Arc::ptr_eq(made_from, setup)
            && runner.is_fit()
        {
            return Ok(runner.clone());
        }
        let mut runner = Runner::start(engine, setup.clone())?;
        runner.is_shared = true;
        Ok(current.insert((setup.clone(), Arc::new(runner))).1.clone())
    }
}
