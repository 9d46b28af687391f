//! The configuration of an instance.

use std::{fmt, path::PathBuf, sync::Arc};

use super::{limits::Limits, pins::Pins, stand_in::StandIns};
use crate::{Diagnostic, Environment, Modules, Observer};

/// Receives an instance's events, other than the results of jobs.
pub trait Monitor: Send + Sync {
    /// Code has used an unsupported API, and no job failed with that error.
    fn refused(&self, refusal: Diagnostic);
    /// The body of a module starts, or has finished. An ES module reports this only if it is
    /// [`Traced`](crate::traced::Traced).
    fn loading(&self, _module: &str, _has_finished: bool) {}
}

/// The configuration of an instance.
#[non_exhaustive]
pub struct Setup {
    /// The code.
    pub modules: Arc<dyn Modules>,
    /// The folder from which module ids and relative paths start.
    pub root: PathBuf,
    /// What `process.env` starts with.
    pub environment: Environment,
    /// Receives the uses of unsupported APIs.
    pub monitor: Arc<dyn Monitor>,
    /// The modules that Rust functions replace.
    pub stand_ins: StandIns,
    /// The bounds on time and memory.
    pub limits: Limits,
    /// In a build, receives each read from outside the engine.
    pub observer: Option<Arc<dyn Observer>>,
    /// In a test, fixes the clock, random values and `fetch`.
    pub pins: Option<Pins>,
    /// Whether an instance may be reused for another session.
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
