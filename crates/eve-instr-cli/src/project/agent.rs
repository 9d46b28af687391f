//! From the global options to an agent.

use anyhow::{Result, bail};
use eve_instr_loader::{Build, Diagnostic, Limits, LoadError, Loader, Note, Pins};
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
    let warn = |warning: &Diagnostic| ui::diagnostic(ui::Level::Warning, warning);
    let loader = Loader::new(".").limits(limits).allow_broken(true).on_warning(warn);
    match options.engine {
        Some(engine) => loader.engine(engine),
        None => loader,
    }
}

impl Project {
    /// The build, without any tool or `agent.ts` that has a mistake.
    pub(crate) fn load(&self) -> Result<Build> {
        Ok(match &self.options.manifest {
            Some(file) => self.loader.load_manifest(file)?,
            None => self.loader.load()?,
        })
    }

    /// The build, unless a tool or `agent.ts` has a mistake.
    pub(crate) fn load_strict(&self) -> Result<Build> {
        let build = self.load()?;
        let mistakes: Vec<_> = build.mistakes().cloned().collect();
        if mistakes.is_empty() { Ok(build) } else { Err(LoadError::Invalid(mistakes).into()) }
    }

    /// A sound build whose modules meet `pins` in place of the clock and the network.
    pub(crate) fn load_pinned(&self, pins: Pins) -> Result<Build, LoadError> {
        let loader = self.loader.clone().allow_broken(false).pinned(pins);
        match &self.options.manifest {
            Some(file) => loader.load_manifest(file),
            None => loader.load(),
        }
    }

    /// Refuses while `agent.ts` has a mistake, since it may say where prompts must not go.
    pub(crate) fn require_sound_settings(build: &Build) -> Result<()> {
        if let Some(Diagnostic { file, .. }) = build.settings_mistake() {
            bail!(
                "no model is called while {file} has a mistake, since its settings would not apply; \
                 put it right, or try the agent with `--model echo`"
            );
        }
        Ok(())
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
