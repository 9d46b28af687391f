//! From the global options to an agent.

use anyhow::Result;
use eve_instr_loader::{Build, Limits, Loader, Note};
use eve_instr_model::Agent;

use super::Project;
use crate::{args::Options, ui};

pub(super) fn loader(options: &Options) -> Loader {
    let mut limits = Limits::default();
    if let Some(mebibytes) = options.script_memory {
        limits.memory_bytes = usize::from(mebibytes) << 20;
    }
    if let Some(timeout) = options.resolver_timeout {
        // A loop must be stopped ahead of the deadline, or its line is not known.
        limits.busy_time = timeout / 3 * 2;
    }
    Loader::new(".").limits(limits)
}

impl Project {
    pub(crate) fn load(&self) -> Result<Build> {
        Ok(match &self.options.manifest {
            Some(file) => self.loader.load_manifest(file)?,
            None => self.loader.load()?,
        })
    }

    /// The agent of `build`, after a warning for each part of it that is left out.
    pub(crate) fn agent(build: &Build) -> Result<Agent> {
        for note in build.notes() {
            if let Note::Failed(problem) = note {
                ui::diagnostic(ui::Level::Warning, problem);
            }
        }
        Ok(build.agent()?)
    }
}
