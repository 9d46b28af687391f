//! Prompt tests and diffs of an agent that is built from a folder.

use std::{collections::BTreeMap, sync::Arc};

use eve_instr_loader::{Build, FetchResponse, LoadError, Pins};
use eve_instr_model::{Agent, BoxError, Hasher, Timestamp};
use eve_instr_runtime::{Change, ChangeKind, Diff};
use parking_lot::Mutex;

use crate::{Surroundings, prompt_tests::describe};

const SEED: u32 = 1;

/// A scenario's start time, and whether the scenario is live.
type ScenarioStart = (Timestamp, bool);
/// A build, or the message of its error.
type BuildResult = Result<Arc<Build>, String>;

/// Gives each scenario a folder's agent, whose clock, random numbers and `fetch` are pinned.
pub struct FolderAgent<Load> {
    load: Load,
    /// The latest build that made no request. Scenarios with the same start reuse that build.
    shared: Mutex<Option<(ScenarioStart, BuildResult)>>,
}

impl<Load: Fn(Pins) -> Result<Build, BoxError>> FolderAgent<Load> {
    /// `load` builds the folder, with [`Loader::pinned`](eve_instr_loader::Loader::pinned).
    pub fn new(load: Load) -> Self {
        Self { load, shared: Mutex::default() }
    }

    /// The agent for one scenario. No two scenarios share module state.
    pub fn agent(&self, surroundings: &Surroundings) -> Result<Agent, BoxError> {
        let (start, mut shared) =
            ((surroundings.now(), surroundings.is_live()), self.shared.lock());
        let build = match &*shared {
            Some((its_start, build)) if *its_start == start => build.clone(),
            _ => (self.load)(pins(surroundings)).map(Arc::new).map_err(|error| describe(&*error)),
        };
        if surroundings.requests() == 0 {
            *shared = Some((start, build.clone()));
        }
        Ok(build?.agent_pinned(pins(surroundings))?)
    }
}

fn pins(surroundings: &Surroundings) -> Pins {
    let (clock, network) = (surroundings.clone(), surroundings.clone());
    Pins::new(SEED, move || clock.now().0.unsigned_abs()).live(surroundings.is_live()).fetch(
        move |request| {
            let pinned = network.fetch(&request.method, &request.url)?;
            let response = FetchResponse::new(pinned.status, pinned.body);
            Some(
                pinned
                    .headers
                    .into_iter()
                    .fold(response, |it, (name, value)| it.header(name, value)),
            )
        },
    )
}

/// [`Diff::between`] the agents of two builds, with the modules whose code differs. None of it runs.
pub fn diff_builds(old: &Build, new: &Build) -> Result<Diff, LoadError> {
    let mut diff = Diff::between(&old.agent()?, &new.agent()?);
    diff.changes.extend(Change::among(ChangeKind::Code, code(old), code(new)));
    Ok(diff)
}

/// Each of the author's modules. An upgrade of a package would bury those, so it has only a digest.
fn code(build: &Build) -> Vec<(String, String)> {
    let (mut code, mut packages) = (Vec::new(), BTreeMap::<_, Hasher>::new());
    for (id, module) in &build.manifest().modules {
        let path = id.to_string();
        match path.rsplit_once("node_modules/") {
            Some((_, inner)) => {
                let depth = if inner.starts_with('@') { 2 } else { 1 };
                let package: Vec<_> = inner.split('/').take(depth).collect();
                packages.entry(package.join("/")).or_default().field(&module.code);
            }
            None => code.push((path, module.code.trim().to_owned())),
        }
    }
    for (name, hasher) in packages {
        code.push((format!("package {name}"), format!("digest {:.12}", hasher.finish())));
    }
    code
}
