//! Prompt tests of an agent that is built from a folder.

use std::sync::Arc;

use eve_instr_loader::{Build, Pins};
use eve_instr_model::{Agent, BoxError, Timestamp};
use parking_lot::Mutex;

use crate::{Surroundings, prompt_tests::SharedError};

const SEED: u32 = 1;

/// A scenario's start time, and whether the scenario is live.
type ScenarioStart = (Timestamp, bool);
type BuildResult = Result<Arc<Build>, SharedError>;

/// Gives each scenario a folder's agent, whose clock, random numbers and `fetch` are pinned.
pub struct FolderAgent<Load> {
    load: Load,
    /// The latest build that made no network request. Scenarios with the same start reuse that build.
    shared: Mutex<Option<(ScenarioStart, BuildResult)>>,
}

impl<Load: Fn(Pins) -> Result<Build, BoxError>> FolderAgent<Load> {
    /// `load` builds the folder, with [`Loader::pinned`](eve_instr_loader::Loader::pinned).
    /// Each subagent that scenarios name needs a `FolderAgent` of its own.
    pub fn new(load: Load) -> Self {
        Self { load, shared: Mutex::default() }
    }

    /// The agent for one scenario. No two scenarios share module state.
    pub fn agent(&self, surroundings: &Surroundings) -> Result<Agent, BoxError> {
        let (start, mut shared) =
            ((surroundings.now(), surroundings.is_live()), self.shared.lock());
        let build = match &*shared {
            Some((its_start, build)) if *its_start == start => build.clone(),
            _ => (self.load)(pins(surroundings)).map(Arc::new).map_err(SharedError::from),
        };
        if surroundings.requests() == 0 {
            *shared = Some((start, build.clone()));
        }
        let (build, wanted) = (build?, surroundings.subagent());
        if build.manifest().project.subagent != wanted {
            let wanted =
                wanted.map_or("the main agent".into(), |name| format!("the subagent `{name}`"));
            return Err(
                format!("the scenario is for {wanted}, and another agent was loaded").into()
            );
        }
        Ok(build.agent_pinned(pins(surroundings))?)
    }
}

fn pins(surroundings: &Surroundings) -> Pins {
    let (clock, network) = (surroundings.clone(), surroundings.clone());
    Pins::new(SEED, move || clock.now().0.unsigned_abs())
        .live(surroundings.is_live())
        .fetch(move |request| network.fetch(&request.method, &request.url))
}
