//! What the loader needs for definitions that are modules. Without the `typescript` feature nothing
//! provides it, and modules are refused.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use eve_instr_model::{AgentBuilder, Digest, Dynamic, Instruction, Settings, Source};

use crate::{
    Diagnostic,
    discovery::Found,
    inputs::Variables,
    inspection::Note,
    manifest::{
        DynamicToolsBody, EngineKind, InstructionBody, Manifest, MemoryBody, Module, ModuleId,
        SessionSettings, SkillBody, ToolBody,
    },
    project::Project,
    warnings::Warnings,
};

/// A definition, or all that is wrong with it.
pub(crate) type Checked<T> = Result<T, Vec<Diagnostic>>;

pub(crate) trait ModuleSupport: Send + Sync {
    /// The options that can change what a build gives.
    fn cache_key(&self) -> String;
    /// The options that can change only a build in which a module was late.
    fn time_limits(&self) -> String;
    /// Whether modules see a test's world, so that their build is of no use to anyone else.
    fn is_pinned(&self) -> bool;
    /// The same, with `pins` for the code that it links.
    #[cfg(feature = "typescript")]
    fn pinned(&self, pins: crate::Pins) -> Arc<dyn ModuleSupport>;
    /// The engine that overrides the project's own choice.
    fn engine(&self) -> Option<EngineKind>;
    /// What reads the modules of one build.
    fn reader(
        &self,
        project: &Project,
        variables: &Variables,
        engine: EngineKind,
    ) -> Result<Box<dyn ModuleReader>, Diagnostic>;
    /// The bytecode of what every turn runs, if there is any, for a later process. See [`Self::restore`].
    fn precompile(&self, manifest: &Manifest, root: &Path, stamp: Digest) -> Option<Vec<u8>>;
    /// Spares sessions the parsing of `manifest`, if `bytecode` was made under this `stamp`.
    fn restore(&self, manifest: &Manifest, bytecode: &[u8], stamp: Digest);
    /// Makes a manifest's code ready for sessions.
    fn link(&self, manifest: &Manifest, place: Place<'_>) -> Result<Linked, Diagnostic>;
}

/// Where a manifest's code runs.
#[cfg_attr(not(feature = "typescript"), expect(dead_code, reason = "no code runs"))]
pub(crate) struct Place<'a> {
    pub(crate) root: &'a Path,
    pub(crate) variables: &'a Variables,
    pub(crate) warnings: &'a Warnings,
    /// What the build has reported already.
    pub(crate) notes: &'a [Note],
    pub(crate) is_from_file: bool,
}

/// The parts of an agent that are code.
#[derive(Default)]
pub(crate) struct Linked {
    /// Has the gate, and all that is code apart from instructions.
    pub(crate) agent: AgentBuilder,
    /// The dynamic instructions, which must take their places among the static ones.
    pub(crate) instructions: BTreeMap<Source, Dynamic<Option<Instruction>>>,
}

/// Finds out what each module of one build defines.
pub(crate) trait ModuleReader {
    fn instruction(&mut self, found: &Found) -> Checked<InstructionBody>;
    fn skill(&mut self, found: &Found) -> Checked<SkillBody>;
    fn settings(&mut self, found: &Found) -> Checked<(Settings, Option<SessionSettings>)>;
    fn memory(&mut self, found: &Found, offers_tools: bool) -> Checked<MemoryBody>;
    fn tool(&mut self, found: &Found) -> Checked<ToolFile>;
    fn finish(self: Box<Self>) -> Findings;
}

/// What a file in `tools/` defines.
#[cfg_attr(not(feature = "typescript"), expect(dead_code, reason = "no module is read"))]
pub(crate) enum ToolFile {
    Static(ToolBody),
    Dynamic(DynamicToolsBody),
    /// It only turns off one of eve's own tools, or those of a memory slot.
    Disabled,
}

/// What a [`ModuleReader`] came upon along the way.
#[derive(Default)]
pub(crate) struct Findings {
    /// The code that sessions need.
    pub(crate) modules: BTreeMap<ModuleId, Arc<Module>>,
    pub(crate) notes: Vec<Note>,
    pub(crate) frozen_variables: Vec<Diagnostic>,
    /// Whether a module passed a limit of time.
    pub(crate) was_late: bool,
    /// Whether another build may give something else with no edit, as when the network was down.
    pub(crate) may_recover: bool,
}

pub(crate) fn no_engine(file: impl Into<String>) -> Diagnostic {
    Diagnostic::new(file, "is a module, and this program was built with no JavaScript engine")
        .fix("turn on the `typescript` feature of eve-instr-loader")
        .unsupported()
}
