//! The traits that both engines implement.

use std::{io, sync::Arc};

use super::{config::InstanceConfig, facts::SessionFacts, host::PendingJob};

pub(crate) trait Engine: Send + Sync {
    /// Starts an instance that shares no state with any other. Does not wait for the start to
    /// finish.
    fn start(&self, config: Arc<InstanceConfig>) -> io::Result<Box<dyn Instance>>;

    /// Whether one instance serves all of an agent's sessions, and not one each.
    fn is_shared(&self) -> bool {
        false
    }
}

/// One running copy of an agent's modules.
pub(crate) trait Instance: Send + Sync {
    /// Queues `job` for `run` in `js/driver.js`.
    fn submit(&self, job: Job);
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

/// One request to one definition.
pub(crate) struct Job {
    /// The module whose default export is the definition.
    pub(crate) module: Arc<str>,
    /// One of the [`requests`](super::requests), as JSON.
    pub(crate) request: String,
    /// The data behind `ctx`, which stays readable after the job has ended. A build's jobs have
    /// none.
    pub(crate) facts: Option<SessionFacts>,
    /// The argument for [`Host::admit`](super::Host::admit). Dropping it fails the job.
    pub(crate) pending: PendingJob,
}
