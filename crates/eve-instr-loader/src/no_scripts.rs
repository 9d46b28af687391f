//! Replaces `scripts/` without the `typescript` feature, and refuses every module.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use eve_instr_model::{Digest, EveRules, Settings};
use eve_instr_script::definitions::{BuildReport, DefinitionResult, ToolFile};

use crate::{
    Build, Diagnostic, EngineKind,
    agent_build::LinkedCode,
    manifest::{ApprovalBody, InstructionBody, Manifest, MemoryBody, SessionSettings, SkillBody},
    project::Project,
};

#[derive(Clone, Default)]
pub(crate) struct EngineOptions {
    pub(crate) engine: Option<EngineKind>,
}

impl EngineOptions {
    pub(crate) fn following(&self, _: EveRules) -> Self {
        self.clone()
    }

    pub(crate) fn is_pinned(&self) -> bool {
        false
    }

    pub(crate) fn cache_key(&self) -> Option<String> {
        Some(String::new())
    }

    pub(crate) fn time_limits(&self) -> String {
        String::new()
    }
}

pub(crate) struct Evaluator(Project);

impl Evaluator {
    pub(crate) fn instruction(&mut self, path: &Path) -> DefinitionResult<InstructionBody> {
        self.refuse(path)
    }

    pub(crate) fn skill(&mut self, path: &Path, _: &str) -> DefinitionResult<SkillBody> {
        self.refuse(path)
    }

    pub(crate) fn settings(
        &mut self,
        path: &Path,
    ) -> DefinitionResult<(Settings, Option<SessionSettings>)> {
        self.refuse(path)
    }

    pub(crate) fn approval(
        &mut self,
        path: &Path,
        is_named: impl FnOnce() -> bool,
    ) -> DefinitionResult<Option<ApprovalBody>> {
        if is_named() { self.refuse(path) } else { Ok(None) }
    }

    pub(crate) fn memory(&mut self, path: &Path, _: &str, _: bool) -> DefinitionResult<MemoryBody> {
        self.refuse(path)
    }

    pub(crate) fn tool(&mut self, path: &Path, _: &str) -> DefinitionResult<ToolFile> {
        self.refuse(path)
    }

    pub(crate) fn finish(self) -> BuildReport {
        BuildReport::default()
    }

    fn refuse<T>(&self, path: &Path) -> DefinitionResult<T> {
        Err(vec![no_engine(&self.0.name_of(path))])
    }
}

pub(crate) fn evaluator(
    _: &EngineOptions,
    project: &Project,
    _: EngineKind,
) -> Result<Evaluator, Diagnostic> {
    Ok(Evaluator(project.clone()))
}

pub(crate) fn imported_files(_: &Project, _: &[PathBuf]) -> BTreeSet<PathBuf> {
    BTreeSet::new()
}

pub(crate) fn link(
    _: &EngineOptions,
    build: &Build,
    _: Option<Vec<u8>>,
) -> Result<LinkedCode, Diagnostic> {
    Err(no_engine(build.manifest().modules.keys().next().map_or("", String::as_str)))
}

pub(crate) fn precompile(
    _: &EngineOptions,
    _: &Project,
    _: &Manifest,
    _: Digest,
) -> Option<Vec<u8>> {
    None
}

fn no_engine(file: &str) -> Diagnostic {
    Diagnostic::new(file, "is a module, and this program was built with no JavaScript engine")
        .fix("turn on the `typescript` feature of eve-instr-loader")
        .unsupported()
}
