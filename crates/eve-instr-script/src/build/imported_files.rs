//! The files that modules import, found without running anything.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use crate::{
    compiler::ProjectModules, module::EngineKind, modules::path_of, project::ProjectFiles,
};

/// Returns each file that the modules at `entries` may load. For an installed package, only the files that
/// the project's own modules import directly are included.
pub fn imported_files(project: Arc<dyn ProjectFiles>, entries: &[PathBuf]) -> BTreeSet<PathBuf> {
    // `EngineKind::Node` makes the compiler resolve package files without compiling them.
    let sources = ProjectModules::new(project.clone(), Vec::new(), EngineKind::Node);
    let ids = entries.iter().flat_map(|entry| sources.graph(&sources.entry(entry)).into_keys());
    ids.map(|id| path_of(project.root(), &id)).collect()
}
