//! Connects a project and its manifest to `eve-instr-script`, which builds and runs modules.

mod environment;
mod link;
mod project_files;

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

pub(crate) use environment::environment;
use eve_instr_script::BuildInput;
pub(crate) use eve_instr_script::{EngineOptions, Evaluator};
pub(crate) use link::{link, precompile};

use crate::{Diagnostic, EngineKind, project::Project};

/// The files that the modules at `entries` import.
pub(crate) fn imported_files(project: &Project, entries: &[PathBuf]) -> BTreeSet<PathBuf> {
    eve_instr_script::imported_files(Arc::new(project.clone()), entries)
}

/// The evaluator for one build of `project`.
pub(crate) fn evaluator(
    engines: &EngineOptions,
    project: &Project,
    kind: EngineKind,
) -> Result<Evaluator, Diagnostic> {
    // The `.env` files hold the model's key, so they are inputs even if no module reads them.
    project.inputs.note(BuildInput::Variable(environment::MODE.into()));
    for file in environment::env_files(&project.root, &project.inputs.variables) {
        project.inputs.note(BuildInput::Content(file));
    }
    Evaluator::new(engines, Arc::new(project.clone()), kind)
}
