//! A finished build, and the agent that it describes.

use std::{fs, path::PathBuf, sync::Arc};

use eve_instr_model::{Agent, Approval, Digest};
use parking_lot::Mutex;

use crate::{
    Diagnostic, Inspection, LoadError, Note,
    cache::{BYTECODE, CacheSlot},
    inputs::Inputs,
    linked::{LinkOptions, LinkedCode},
    manifest::{ApprovalBody, Entry, InstructionBody, LeftOut, Manifest, SkillBody, UsageLimits},
    scripts::{self, Engines},
    warnings::WarningCallback,
};

/// A finished build: a snapshot of an agent's files.
#[derive(derive_more::Debug)]
#[debug("Build({root:?})")]
pub struct Build {
    pub(crate) manifest: Arc<Manifest>,
    /// The manifest's digest.
    pub(crate) version: Digest,
    pub(crate) notes: Vec<Note>,
    pub(crate) frozen_variables: Vec<Diagnostic>,
    pub(crate) inputs: Inputs,
    pub(crate) root: PathBuf,
    pub(crate) engines: Engines,
    /// The stamp of the cached bytecode, until the first agent has read that bytecode.
    pub(crate) bytecode_stamp: Mutex<Option<Digest>>,
    pub(crate) warnings: WarningCallback,
}

impl Build {
    /// The manifest, which is enough to run the agent. [`Manifest::to_bytes`] gives the file to
    /// ship.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The problems that did not stop the build. For a manifest file, they only name the files left
    /// out.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// A warning for each environment variable that a static instruction, a skill, a tool, a memory
    /// slot or `agent.ts` read during the build. The manifest keeps what came of its value, or of
    /// its absence. A warning names the variable, and never holds the value.
    pub fn frozen_variables(&self) -> &[Diagnostic] {
        &self.frozen_variables
    }

    /// The author's mistakes for which a tool or `agent.ts` was left out. There can be some only
    /// with [`Loader::allow_broken`](crate::Loader::allow_broken), or in a manifest made that way.
    pub fn mistakes(&self) -> impl Iterator<Item = &Diagnostic> {
        let broken = self.manifest.left_out.iter().filter(|file| file.is_mistake);
        broken.filter_map(|file| self.reason_for(file))
    }

    /// The mistake for which `agent.ts` was left out, if there is one. That file may say where
    /// prompts must not go, so call no real model until the mistake is fixed.
    pub fn settings_mistake(&self) -> Option<&Diagnostic> {
        let left_out = &self.manifest.left_out;
        self.reason_for(left_out.iter().find(|file| file.is_mistake && file.is_settings)?)
    }

    /// A report of the build's definitions and notes.
    pub fn inspect(&self) -> Inspection {
        Inspection::new(&self.manifest, &self.notes)
    }

    /// Whether every file, folder and variable that the build read is unchanged. This costs about
    /// one `stat` for each file and folder. A build from a manifest file is always current.
    pub fn is_current(&self) -> bool {
        self.inputs.are_unchanged()
    }

    /// The agent. None of its code runs until a session needs it.
    pub fn agent(&self) -> Result<Agent, LoadError> {
        self.agent_with(&self.engines)
    }

    /// The agent, with `pins` in place of the clock, random values and the network. Nothing is
    /// built again, so this is cheap to call for each scenario of a test.
    #[cfg(feature = "typescript")]
    pub fn agent_pinned(&self, pins: crate::Pins) -> Result<Agent, LoadError> {
        let mut engines = self.engines.clone();
        engines.set_pins(pins);
        self.agent_with(&engines)
    }

    fn agent_with(&self, engines: &Engines) -> Result<Agent, LoadError> {
        let manifest = &self.manifest;
        let LinkedCode { agent, mut instructions } = self.link(engines)?;
        let mut agent = agent.version(self.version.to_string()).settings(manifest.settings.clone());
        for Entry { source, body } in &manifest.instructions {
            agent = match body {
                InstructionBody::Static(text) => agent.instruction(source.clone(), text.clone()),
                InstructionBody::Dynamic { module, .. } => agent.instructions_from(
                    (instructions.remove(source))
                        .ok_or_else(|| Diagnostic::new(module, "is not in the manifest"))?,
                ),
            };
        }
        for Entry { body, .. } in &manifest.skills {
            if let SkillBody::Static(skill) = body {
                agent = agent.skill(skill.clone());
            }
        }
        if let Some(Entry { body, .. }) = &manifest.session_settings {
            let limits = body.limits;
            // With a function, `link` has set a check that covers the token counts too.
            if !limits.has_function && limits != UsageLimits::default() {
                agent = agent.usage_limit(async move |ctx| Ok(limits.are_reached_in(ctx.view())));
            }
        }
        if manifest.approval.contains(&ApprovalBody::Unloaded) {
            agent = agent.approval(Approval::Ask);
        }
        Ok(agent.filling_in_results().build()?)
    }

    fn link(&self, engines: &Engines) -> Result<LinkedCode, Diagnostic> {
        if self.manifest.modules.is_empty() {
            return Ok(LinkedCode::default());
        }
        let Self { root, inputs, warnings, notes, .. } = self;
        let read = || fs::read(CacheSlot::of(root, &self.engines).path(BYTECODE)).ok();
        let bytecode = self.bytecode_stamp.lock().take().and_then(|stamp| Some((read()?, stamp)));
        let options = LinkOptions { root, inputs, warnings, notes, bytecode };
        scripts::link(&engines.following(self.manifest.settings.rules), &self.manifest, options)
    }

    fn reason_for(&self, left_out: &LeftOut) -> Option<&Diagnostic> {
        self.notes.iter().find_map(|note| match note {
            Note::Failed(problem) if problem.file == left_out.file => Some(problem),
            _ => None,
        })
    }
}
