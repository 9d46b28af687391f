//! The traits that both engines implement.

use std::{io, sync::Arc};

use super::{config::InstanceConfig, host::Job};

pub(crate) trait Engine: Send + Sync {
    /// Starts an instance that shares no state with any other. Does not wait for the start to
    /// finish.
    fn start(&self, config: Arc<InstanceConfig>) -> io::Result<Box<dyn Instance>>;

    /// Whether all of an agent's sessions share one instance.
    fn is_shared(&self) -> bool {
        false
    }
}

/// One running copy of an agent's modules.
pub(crate) trait Instance: Send + Sync {
    /// Queues `job` for `run` in `js/driver.js`. `request` is one of the
    /// [`requests`](super::requests), as JSON.
    fn submit(&self, job: Job, request: String);
    /// A hint that jobs for these modules are likely. The instance may compile the modules, but
    /// must not run them.
    fn prepare(&self, _modules: Vec<Arc<str>>) {}
    fn is_alive(&self) -> bool;
    /// Stops the instance, even in the middle of a loop.
    fn stop(&self);
    /// Drops the jobs whose callers have stopped waiting. Called only on a shared instance, which
    /// cannot be stopped for one job.
    fn forget_abandoned(&self) {}
}
