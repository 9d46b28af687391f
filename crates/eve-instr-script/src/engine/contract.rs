//! What an engine must do.

use std::{io, sync::Arc};

use super::{facts::Facts, host::PendingJob, setup::Setup};

/// A way to run JavaScript.
pub trait Engine: Send + Sync {
    /// Starts an instance that shares no state with any other. This does not wait for it.
    fn start(&self, setup: Arc<Setup>) -> io::Result<Box<dyn Instance>>;

    /// Whether one instance serves all of an agent's sessions, and not one each.
    fn is_shared(&self) -> bool {
        false
    }
}

/// One running copy of an agent's modules.
pub trait Instance: Send + Sync {
    /// Has `run` of `js/driver.js` called with `job`, after the jobs that came before it.
    fn submit(&self, job: Job);
    /// Is told that jobs for these modules are likely. It may compile them, and must not run them.
    fn prepare(&self, _modules: Vec<Arc<str>>) {}
    /// Whether it still takes jobs.
    fn is_alive(&self) -> bool;
    /// Ends its code, even in the middle of a loop.
    fn stop(&self);
    /// Is told that nobody waits for one of its jobs any more, while others must go on. Only a
    /// shared instance hears this.
    fn forget_abandoned(&self) {}
}

/// One request to one definition.
#[derive(Debug)]
#[non_exhaustive]
pub struct Job {
    /// The module whose default export is the definition.
    pub module: Arc<str>,
    /// One of the [`requests`](super::requests), as JSON.
    pub request: String,
    /// What `ctx` is made from, which can be read after the job has ended. A build has none.
    pub facts: Option<Facts>,
    /// For [`Host::admit`](super::Host::admit). If it is dropped, the job fails.
    pub pending: PendingJob,
}
