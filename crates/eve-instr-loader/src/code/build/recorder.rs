//! What a build's modules do while they load.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use eve_instr_script::{Observer, engine::Monitor};
use parking_lot::Mutex;

use crate::{
    Diagnostic,
    inputs::{Input, Inputs},
    manifest::ModuleId,
};

/// The clock, the network and the like, by the names that a note gives them.
pub(super) type Volatile = BTreeSet<&'static str>;
pub(super) const NETWORK: &str = "the network";
pub(super) const UNSEEN: &str = "what another program or an addon gave";

/// Makes what modules read an input of the build, and remembers what no input can stand for.
pub(super) struct Recorder {
    inputs: Arc<Inputs>,
    pub(super) volatile: Mutex<Volatile>,
    /// The modules that have started and not finished, the latest last.
    pub(super) loading: Mutex<Vec<ModuleId>>,
    /// The refusals that code has caught, one for each file and API.
    pub(super) refusals: Mutex<Vec<Diagnostic>>,
}

impl Recorder {
    pub(super) fn new(inputs: Arc<Inputs>) -> Self {
        let (volatile, loading, refusals) = Default::default();
        Self { inputs, volatile, loading, refusals }
    }
}

impl Monitor for Recorder {
    fn refused(&self, refusal: Diagnostic) {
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
        self.inputs.note(Input::Content(path.into()));
    }

    fn path_probed(&self, path: &Path) {
        path.ancestors().for_each(|step| self.inputs.note(Input::Kind(step.into())));
    }

    fn directory_listed(&self, path: &Path) {
        self.inputs.note(Input::Listing(path.into()));
    }

    fn variable_read(&self, name: &str) {
        self.inputs.note(Input::Variable(name.into()));
    }

    fn variables_listed(&self) {
        self.inputs.note(Input::VariableNames);
    }

    fn network_used(&self) {
        self.volatile.lock().insert(NETWORK);
    }

    fn unseen_read(&self) {
        self.volatile.lock().insert(UNSEEN);
    }

    fn clock_read(&self) {
        self.volatile.lock().insert("the clock");
    }

    fn random_read(&self) {
        self.volatile.lock().insert("a random value");
    }
}
