//! The files that modules import, found without running anything.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use crate::{
    compiler::ProjectModules, module::EngineKind, modules::path_of, project::ProjectFiles,
};

/// Each file that the modules at `entries` may load. Of an installed package, that is only the files
/// that the project's own modules import.
pub fn imported_files(project: Arc<dyn ProjectFiles>, entries: &[PathBuf]) -> BTreeSet<PathBuf> {
    // For Node, packages are found and not compiled.
    let sources = ProjectModules::new(project.clone(), Vec::new(), EngineKind::Node);
    let ids = entries.iter().flat_map(|entry| sources.graph(&sources.entry(entry)).into_keys());
    ids.map(|id| path_of(project.root(), &id)).collect()
}
