//! Takes the place of the module engine when the `typescript` feature is off, and refuses code.

use std::{path::Path, sync::Arc};

use eve_instr_model::{
    AgentBuilder, DefinitionKind, Scope, Settings,
    manifest::{InstructionBody, Manifest, SkillBody, ToolBody},
};

use crate::{Diagnostic, discovery::Found, draft::Draft, inputs::Variables, project::Project};

fn refusal(file: impl Into<String>) -> Diagnostic {
    Diagnostic::new(file, "is a module, and this program was built with no JavaScript engine")
        .fix("turn on the `typescript` feature of eve-instr-loader")
}

#[derive(Clone)]
pub(crate) struct Scripting;

impl Scripting {
    pub(crate) fn new() -> Self {
        Self
    }

    pub(crate) fn cache_key(&self) -> &'static str {
        "no engine"
    }
}

pub(crate) struct Evaluator(Project);

type Outcome<T> = Result<T, Vec<Diagnostic>>;

impl Evaluator {
    pub(crate) fn new(project: &Project, _: &Scripting, _: &Variables) -> Self {
        Self(project.clone())
    }

    pub(crate) fn instruction(&mut self, found: &Found) -> Outcome<InstructionBody> {
        self.refuse(found)
    }

    pub(crate) fn skill(&mut self, found: &Found) -> Outcome<SkillBody> {
        self.refuse(found)
    }

    pub(crate) fn settings(&mut self, found: &Found) -> Outcome<Settings> {
        self.refuse(found)
    }

    pub(crate) fn tool(&mut self, found: &Found) -> Outcome<Option<ToolBody>> {
        self.refuse(found)
    }

    pub(crate) fn finish(self, draft: Draft) -> Draft {
        draft
    }

    fn refuse<T>(&self, found: &Found) -> Outcome<T> {
        Err(vec![refusal(self.0.name_of(&found.path))])
    }
}

pub(crate) struct Program;

impl Program {
    pub(crate) fn new(
        _: &Path,
        manifest: &Arc<Manifest>,
        _: &Scripting,
        _: &Variables,
    ) -> Result<Self, Diagnostic> {
        manifest.modules.keys().next().map_or(Ok(Self), |module| Err(refusal(module)))
    }

    pub(crate) fn definition(&self, id: &str, _: &[Scope]) -> Result<DefinitionKind, Diagnostic> {
        Err(refusal(id))
    }

    pub(crate) fn equip(&self, agent: AgentBuilder, _: &Manifest) -> AgentBuilder {
        agent
    }
}
