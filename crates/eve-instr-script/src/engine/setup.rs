//! All that is needed to start an instance.

use std::{fmt, path::PathBuf, sync::Arc};

use super::{limits::Limits, pins::Pins, stand_in::StandIns};
use crate::{Diagnostic, Environment, Modules, Observer};

/// Hears of what happens in an instance, apart from results.
pub trait Monitor: Send + Sync {
    /// Code used something that is not provided, and no job failed with that error.
    fn refused(&self, refusal: Diagnostic);
    /// The body of a module starts, or has finished. An ES module tells this only if it is
    /// [`Traced`](crate::Traced).
    fn loading(&self, _module: &str, _has_finished: bool) {}
}

/// All that is needed to start an instance.
#[non_exhaustive]
pub struct Setup {
    /// The code.
    pub modules: Arc<dyn Modules>,
    /// The folder from which module ids and relative paths start.
    pub root: PathBuf,
    /// What `process.env` starts with.
    pub environment: Environment,
    /// Told of refusals.
    pub monitor: Arc<dyn Monitor>,
    /// The modules that Rust answers for.
    pub stand_ins: StandIns,
    /// The bounds on time and memory.
    pub limits: Limits,
    /// Told of each outside read. A build has one.
    pub observer: Option<Arc<dyn Observer>>,
    /// What fixes the clock, random values and `fetch`. A test has some.
    pub pins: Option<Pins>,
    /// Whether an instance goes from one session to another.
    pub is_reused: bool,
}

impl Setup {
    /// A setup with the default limits, and nothing else that is optional.
    pub fn new(
        modules: Arc<dyn Modules>,
        root: PathBuf,
        environment: Environment,
        monitor: Arc<dyn Monitor>,
    ) -> Self {
        let (stand_ins, limits) = Default::default();
        Self {
            modules,
            root,
            environment,
            monitor,
            stand_ins,
            limits,
            observer: None,
            pins: None,
            is_reused: false,
        }
    }
}

impl fmt::Debug for Setup {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Setup").field("root", &self.root).finish_non_exhaustive()
    }
}
