//! The package files that Node loads itself.
//!
//! The location of such a file depends on the installer: pnpm keeps it under `node_modules/.pnpm/`, and a
//! workspace hoists it. So a manifest stores the path that the file would have in a flat `node_modules`, and
//! the importer's specifier is resolved again wherever the manifest runs.

use std::sync::Arc;

use crate::{
    module::{Module, ModuleGraph, ModuleId, Target, path_in_packages},
    modules::{ImportKind, ModuleSource},
};

/// `graph`, with each package file named as in a flat `node_modules`.
pub(super) fn with_portable_ids(graph: &ModuleGraph) -> ModuleGraph {
    retarget(graph, |_, _, _| None)
}

/// A copy of `graph`, with each package file's id replaced by the path at which `sources` resolves it.
pub(crate) fn with_installed_packages(
    graph: &ModuleGraph,
    sources: &dyn ModuleSource,
) -> ModuleGraph {
    retarget(graph, |importer, specifier, via| {
        // Fall back to the root: a deployment may lack the importer's folder or its `tsconfig.json` alias.
        [importer, "package.json"].into_iter().find_map(|importer| {
            let Target::Module(id) = sources.resolve(importer, specifier, via) else { return None };
            let file = sources.module(&id).ok().filter(|file| file.format.is_left_to_node())?;
            Some((id, file))
        })
    })
}

/// Copies `graph`, and points each import of a package file at the result of `locate(importer, specifier,
/// kind)`. If `locate` returns `None`, the file gets its id in a flat `node_modules`.
fn retarget(
    graph: &ModuleGraph,
    locate: impl Fn(&str, &str, ImportKind) -> Option<(ModuleId, Arc<Module>)>,
) -> ModuleGraph {
    // Start from a copy, to keep a definition that is a symlink to a package file and so has no importer.
    let mut copy = graph.clone();
    let targets = graph.values().flat_map(|module| module.targets());
    for id in targets.filter_map(Target::module_id) {
        copy.remove(id);
    }
    for (importer, module) in graph.iter().filter(|(_, module)| !module.format.is_left_to_node()) {
        let mut module = Module::clone(module);
        let imports =
            module.imports.iter_mut().map(|(name, it)| (name, ImportKind::Import, &mut it.target));
        let requires = module.requires.iter_mut().map(|(name, it)| (name, ImportKind::Require, it));
        for (specifier, via, target) in imports.chain(requires) {
            if let Target::Module(id) = target
                && let Some(file) = graph.get(id).filter(|file| file.format.is_left_to_node())
            {
                let (found, file) =
                    locate(importer, specifier, via).unwrap_or_else(|| (flat_id(id), file.clone()));
                copy.insert(found.clone(), file);
                *id = found;
            }
        }
        copy.insert(importer.clone(), Arc::new(module));
    }
    copy
}

fn flat_id(id: &str) -> ModuleId {
    path_in_packages(id).map_or_else(|| id.into(), |path| format!("node_modules/{path}"))
}
