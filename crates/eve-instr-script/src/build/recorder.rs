//! Records what a build's modules read and are refused while they load.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use eve_instr_node_apis::Observer;
use parking_lot::Mutex;

use crate::{
    diagnostic::Diagnostic, engine::EventSink, input::Input, module::ModuleId,
    project::ProjectFiles,
};

/// The reads whose results may be different where the agent runs.
#[derive(Clone, Default)]
pub(super) struct Reads {
    /// The clock, the network and the like, by the names that a note gives them.
    pub(super) volatile: BTreeSet<&'static str>,
    pub(super) variables: BTreeSet<String>,
    /// The subset of `variables` that a package may have read as it loaded.
    pub(super) variables_of_packages: BTreeSet<String>,
}

impl Reads {
    /// The part of these reads that may have shaped the exports of the module `id`.
    pub(super) fn of_module(&self, id: &str) -> Self {
        let variables =
            if is_installed(id) { &self.variables_of_packages } else { &self.variables }.clone();
        Self { volatile: self.volatile.clone(), variables, ..Self::default() }
    }
}

fn is_installed(id: &str) -> bool {
    id.contains("node_modules/")
}

pub(super) const NETWORK: &str = "the network";
pub(super) const UNSEEN: &str = "what another program or an addon gave";

/// Tracks each read as an input of the build. Reads that no input can track, such as of the clock,
/// are only recorded.
pub(super) struct Recorder {
    project: Arc<dyn ProjectFiles>,
    pub(super) reads: Mutex<Reads>,
    /// The modules that have started and not finished, the latest last.
    pub(super) loading: Mutex<Vec<ModuleId>>,
    /// The refusals that code has caught, one for each file and API.
    pub(super) refusals: Mutex<Vec<Diagnostic>>,
    /// The message of the latest refusal that the current definition has caught.
    pub(super) caught: Mutex<Option<String>>,
}

impl Recorder {
    pub(super) fn new(project: Arc<dyn ProjectFiles>) -> Self {
        let (reads, loading, refusals, caught) = Default::default();
        Self { project, reads, loading, refusals, caught }
    }

    /// Forgets what was recorded for the previous definition.
    pub(super) fn start_definition(&self) {
        *self.reads.lock() = Reads::default();
        *self.caught.lock() = None;
        self.loading.lock().clear();
    }
}

impl EventSink for Recorder {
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

impl Observer for Recorder {
    fn file_read(&self, path: &Path) {
        self.project.track(Input::Content(path.into()));
    }

    fn path_probed(&self, path: &Path) {
        path.ancestors().for_each(|step| self.project.track(Input::Kind(step.into())));
    }

    fn directory_listed(&self, path: &Path) {
        self.project.track(Input::Listing(path.into()));
    }

    fn variable_read(&self, name: &str) {
        self.setting_read(name);
        let by_author = self.loading.lock().last().is_some_and(|id| !is_installed(id));
        let mut reads = self.reads.lock();
        reads.variables.insert(name.into());
        if !by_author {
            reads.variables_of_packages.insert(name.into());
        }
    }

    fn setting_read(&self, name: &str) {
        self.project.track(Input::Variable(name.into()));
    }

    fn variables_listed(&self) {
        self.project.track(Input::VariableNames);
    }

    fn network_used(&self) {
        self.reads.lock().volatile.insert(NETWORK);
    }

    fn unseen_read(&self) {
        self.reads.lock().volatile.insert(UNSEEN);
    }

    fn clock_read(&self) {
        self.reads.lock().volatile.insert("the clock");
    }

    fn random_read(&self) {
        self.reads.lock().volatile.insert("a random value");
    }
}
