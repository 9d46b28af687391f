//! A finished build, and the agent that it describes.

use std::{
    collections::BTreeMap,
    fs,
    path::PathBuf,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use eve_instr_model::{Agent, AgentBuilder, Approval, Dynamic, Instruction, Resolver, Source};

use crate::{
    Diagnostic, Inspection, LoadError, Loader, Note,
    cache::{BYTECODE, BuildRecord, CacheSlot},
    manifest::{ApprovalBody, Entry, InstructionBody, LeftOut, Manifest, SkillBody, UsageLimits},
    scripts::{self, EngineOptions},
};

/// A finished build: a snapshot of an agent's files.
#[derive(derive_more::Debug)]
#[debug("Build({root:?})")]
pub struct Build {
    pub(crate) loader: Loader,
    pub(crate) root: PathBuf,
    pub(crate) record: BuildRecord,
}

/// The parts of an agent that are code.
#[derive(Default)]
pub(crate) struct LinkedCode {
    /// A builder that holds all of the agent's code except the dynamic instructions.
    pub(crate) agent: AgentBuilder,
    /// The dynamic instructions, which must be added in order among the static ones.
    pub(crate) instructions: BTreeMap<Source, Dynamic<Option<Instruction>>>,
    /// The function in `limits`, which is asked only while the limits on tokens are not reached.
    pub(crate) limit_function: Option<Arc<dyn Resolver<bool>>>,
}

impl Build {
    /// The manifest, which is enough to run the agent. [`Manifest::to_bytes`] gives the file to
    /// ship.
    pub fn manifest(&self) -> &Manifest {
        &self.record.manifest
    }

    /// The problems that did not stop the build. A manifest file's notes say what failed, but not why.
    pub fn notes(&self) -> &[Note] {
        &self.record.notes
    }

    /// A warning for each environment variable that a static instruction, a skill, a tool, a memory slot or
    /// `agent.ts` read during the build. Anything computed from such a variable, set or unset, is frozen in
    /// the manifest. A warning names the variable, and never holds the value.
    pub fn frozen_variables(&self) -> &[Diagnostic] {
        &self.record.frozen_variables
    }

    /// The author's mistakes that caused a tool, a memory slot or `agent.ts` to be left out. Empty unless the
    /// build, or its manifest file, was made with [`Loader::allow_broken`].
    pub fn mistakes(&self) -> impl Iterator<Item = &Diagnostic> {
        let broken = self.manifest().left_out.iter().filter(|file| file.is_mistake);
        broken.filter_map(|file| self.reason_for(file))
    }

    /// The mistake that caused `agent.ts` to be left out, if any. That file may restrict where prompts are
    /// sent, so call no real model until the mistake is fixed.
    pub fn settings_mistake(&self) -> Option<&Diagnostic> {
        let left_out = &self.manifest().left_out;
        self.reason_for(left_out.iter().find(|file| file.is_mistake && file.is_settings)?)
    }

    /// A report of the build's definitions and notes.
    pub fn inspect(&self) -> Inspection {
        Inspection::new(&self.record)
    }

    /// Whether every file, folder and variable that the build read is unchanged. This costs about
    /// one `stat` for each file and folder. A build from a manifest file is always current.
    pub fn is_current(&self) -> bool {
        self.record.inputs.are_unchanged()
    }

    /// The agent. None of its code runs until a session needs it.
    pub fn agent(&self) -> Result<Agent, LoadError> {
        self.agent_with(&self.loader.engines)
    }

    /// The agent, with `pins` in place of the clock, random values and the network. Nothing is
    /// built again, so this is cheap to call for each scenario of a test.
    #[cfg(feature = "typescript")]
    pub fn agent_pinned(&self, pins: crate::Pins) -> Result<Agent, LoadError> {
        self.agent_with(&self.loader.clone().pinned(pins).engines)
    }

    fn agent_with(&self, engines: &EngineOptions) -> Result<Agent, LoadError> {
        let BuildRecord { manifest, version, .. } = &self.record;
        let LinkedCode { agent, mut instructions, limit_function } = self.link(engines)?;
        let mut agent = agent.version(version.to_string()).settings(manifest.settings.clone());
        for Entry { source, body } in &manifest.instructions {
            agent = match body {
                InstructionBody::Static(text) => agent.instruction(source.clone(), text.clone()),
                InstructionBody::Dynamic { module, .. } => agent.instructions_from(
                    (instructions.remove(source))
                        .ok_or_else(|| Diagnostic::new(module, "is not in the manifest"))?,
                ),
            };
        }
        for Entry { source, body } in &manifest.skills {
            if let SkillBody::Static(skill) = body {
                agent = agent.skill(skill.clone()).skill_source(&skill.name, source.clone());
            }
        }
        let limits = manifest.session_settings.as_ref().map(|entry| entry.body.limits);
        if let Some(limits) = limits.filter(|limits| *limits != UsageLimits::default()) {
            agent = agent.usage_limit(async move |ctx| match &limit_function {
                _ if limits.are_reached_in(ctx.view()) => Ok(true),
                Some(function) => function.resolve(ctx).await,
                None => Ok(false),
            });
        }
        if manifest.approval.contains(&ApprovalBody::Unloaded) {
            agent = agent.approval(Approval::Ask);
        }
        Ok(agent.filling_in_results().build()?)
    }

    fn link(&self, engines: &EngineOptions) -> Result<LinkedCode, Diagnostic> {
        if self.manifest().modules.is_empty() {
            return Ok(LinkedCode::default());
        }
        let read = || fs::read(CacheSlot::of(&self.root, &self.loader.engines).path(BYTECODE)).ok();
        let bytecode = self.record.has_unread_bytecode.swap(false, Relaxed).then(read).flatten();
        scripts::link(&engines.following(self.manifest().settings.rules), self, bytecode)
    }

    fn reason_for(&self, left_out: &LeftOut) -> Option<&Diagnostic> {
        self.notes().iter().find_map(|note| match note {
            Note::Failed(problem) if problem.file == left_out.file => Some(problem),
            _ => None,
        })
    }
}
