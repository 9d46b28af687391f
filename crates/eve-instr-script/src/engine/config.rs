//! The configuration of an instance.

use std::{path::PathBuf, sync::Arc};

use eve_instr_model::EveRules;
use eve_instr_node_apis::{Environment, OutsideRead, ReadObserver};

use super::{limits::Limits, pins::Pins, stand_in::StandIns};
use crate::{diagnostic::Diagnostic, modules::ModuleSource};

/// Receives an instance's events, other than the results of jobs.
pub(crate) trait EventSink: Send + Sync {
    /// A problem that failed no job, such as the caught error of an unsupported API.
    fn warn(&self, warning: Diagnostic);
    /// Called when a module's body starts and when it finishes. An ES module reports this only if it is
    /// traced, as in a build.
    fn loading(&self, _module: &str, _has_finished: bool) {}
}

impl<F: Fn(Diagnostic) + Send + Sync> EventSink for F {
    fn warn(&self, warning: Diagnostic) {
        self(warning);
    }
}

/// The configuration of an instance.
pub(crate) struct InstanceConfig {
    pub(crate) modules: Arc<dyn ModuleSource>,
    /// The folder from which module ids and relative paths start.
    pub(crate) root: PathBuf,
    pub(crate) environment: Environment,
    pub(crate) events: Arc<dyn EventSink>,
    pub(crate) stand_ins: StandIns,
    pub(crate) limits: Limits,
    /// The version-specific behaviours of eve that the deployment follows.
    pub(crate) rules: EveRules,
    /// Called for each read of a file, a variable, the clock and so on. Only a build has an observer.
    pub(crate) observer: Option<Arc<ReadObserver>>,
    pub(crate) pins: Option<Pins>,
    /// Whether an instance may be reused for another session.
    pub(crate) is_reused: bool,
}

impl InstanceConfig {
    pub(crate) fn observe(&self, read: OutsideRead) {
        if let Some(observer) = &self.observer {
            observer(read);
        }
    }
}
