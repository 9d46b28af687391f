//! Records what a build's modules read while they load, and which unsupported APIs they use.

use std::{collections::BTreeSet, sync::Arc};

use eve_instr_node_apis::{BuildInput, OutsideRead};
use parking_lot::Mutex;

use crate::{
    diagnostic::Diagnostic, engine::EventSink, module::ModuleId, module::is_installed,
    project::ProjectFiles,
};

/// The reads whose results may be different where the agent runs.
#[derive(Clone, Default)]
pub(super) struct VolatileReads {
    /// The volatile sources that were read, such as the clock or the network, as a warning names them.
    pub(super) volatile: BTreeSet<&'static str>,
    pub(super) variables: BTreeSet<String>,
    /// The subset of `variables` that a package may have read as it loaded.
    pub(super) variables_of_packages: BTreeSet<String>,
}

impl VolatileReads {
    /// The part of these reads that may have shaped the exports of the module `id`.
    pub(super) fn of_module(&self, id: &str) -> Self {
        let variables =
            if is_installed(id) { &self.variables_of_packages } else { &self.variables }.clone();
        Self { volatile: self.volatile.clone(), variables, ..Self::default() }
    }
}

pub(super) const NETWORK: &str = "the network";
pub(super) const UNSEEN: &str = "what another program or an addon gave";

/// Tracks each read as an input of the build. Reads that no input can track, such as of the clock,
/// are only recorded.
pub(super) struct ReadRecorder {
    project: Arc<dyn ProjectFiles>,
    pub(super) reads: Mutex<VolatileReads>,
    /// The modules that have started and not finished, the latest last.
    pub(super) loading: Mutex<Vec<ModuleId>>,
    /// The "unsupported API" errors (refusals) that code has caught, one for each file and API.
    pub(super) refusals: Mutex<Vec<Diagnostic>>,
    /// The message of the latest refusal that the current definition has caught.
    pub(super) caught: Mutex<Option<String>>,
}

impl ReadRecorder {
    pub(super) fn new(project: Arc<dyn ProjectFiles>) -> Self {
        let (reads, loading, refusals, caught) = Default::default();
        Self { project, reads, loading, refusals, caught }
    }

    /// Forgets what was recorded for the previous definition.
    pub(super) fn start_definition(&self) {
        *self.reads.lock() = VolatileReads::default();
        *self.caught.lock() = None;
        self.loading.lock().clear();
    }

    pub(super) fn observe(&self, read: OutsideRead) {
        let volatile = |source| self.reads.lock().volatile.extend([source]);
        match read {
            OutsideRead::Input(input) => self.observe_input(input),
            OutsideRead::NodeSetting(name) => self.project.track(BuildInput::Variable(name)),
            OutsideRead::Network => volatile(NETWORK),
            OutsideRead::Unseen => volatile(UNSEEN),
            OutsideRead::Clock => volatile("the clock"),
            OutsideRead::Random => volatile("a random value"),
        }
    }

    fn observe_input(&self, input: BuildInput) {
        match &input {
            BuildInput::Kind(path) => {
                for folder in path.ancestors().skip(1) {
                    self.project.track(BuildInput::Kind(folder.into()));
                }
            }
            BuildInput::Variable(name) => {
                let by_author = self.loading.lock().last().is_some_and(|id| !is_installed(id));
                let mut reads = self.reads.lock();
                reads.variables_of_packages.extend((!by_author).then(|| name.clone()));
                reads.variables.insert(name.clone());
            }
            BuildInput::Content(_)
            | BuildInput::Listing(_)
            | BuildInput::Mode(_)
            | BuildInput::VariableNames => {}
        }
        self.project.track(input);
    }
}

impl EventSink for ReadRecorder {
    fn warn(&self, refusal: Diagnostic) {
        *self.caught.lock() = Some(refusal.message.clone());
        let mut refusals = self.refusals.lock();
        if !refusals
            .iter()
            .any(|known| known.file == refusal.file && known.message == refusal.message)
        {
            refusals.push(refusal);
        }
    }

    fn loading(&self, module: &str, has_finished: bool) {
        let mut loading = self.loading.lock();
        if has_finished {
            loading.retain(|other| other != module);
        } else {
            loading.push(module.into());
        }
    }
}
