//! Where modules come from, and how their ids and specifiers are read.

use std::{
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use eve_instr_model::path_in_agent;

use crate::module::{
    EngineKind, Module, ModuleGraph, ModuleId, RAW, Target, file_of, is_installed, reached,
};

/// Where an engine's modules come from: the project during a build, and the manifest after it.
pub(crate) trait ModuleSource: Send + Sync {
    /// The module `id`, or why there is none.
    fn module(&self, id: &str) -> Result<Arc<Module>, String>;

    /// The module `id`, if it has been compiled already.
    fn compiled(&self, id: &str) -> Option<Arc<Module>>;

    /// Resolves a specifier that `importer` computed at run time, which its list of imports therefore lacks.
    fn resolve(&self, importer: &str, specifier: &str, via: ImportKind) -> Target;
}

impl ModuleSource for ModuleGraph {
    fn module(&self, id: &str) -> Result<Arc<Module>, String> {
        self.compiled(id).ok_or_else(|| format!("{id} is not in the manifest"))
    }

    fn compiled(&self, id: &str) -> Option<Arc<Module>> {
        self.get(id).cloned()
    }

    fn resolve(&self, _: &str, specifier: &str, _: ImportKind) -> Target {
        Target::Broken(format!(
            "`{specifier}` is not in the manifest; import it by a literal string, so that a build \
             can find it"
        ))
    }
}

/// The modules that are evaluated before `module`.
pub(crate) fn static_imports(module: &Module) -> Vec<ModuleId> {
    module.static_imports().cloned().collect()
}

/// The name and the id of each module in the agent's `channels/` that `entry` imports. As in eve, only the
/// main agent has channels, so a subagent imports the main agent's.
pub(crate) fn imported_channels(
    modules: &dyn ModuleSource,
    entry: &str,
) -> Vec<(String, ModuleId)> {
    let channel = |id: ModuleId| {
        let (folder, file) = path_in_agent(&id).rsplit_once('/').filter(|_| !id.ends_with(RAW))?;
        let is_channel = folder.eq_ignore_ascii_case("channels");
        let name = file.rsplit_once('.')?.0.to_owned();
        is_channel.then_some((name, id))
    };
    let own = |id: &str| modules.compiled(id).filter(|_| !is_installed(id));
    reached(entry, own, static_imports).into_keys().filter_map(channel).collect()
}

/// How a module is loaded. A package may resolve `import` and `require` to different files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ImportKind {
    Import,
    Require,
}

/// Resolves a specifier that names a stand-in, or else a built-in module such as `eve/tools` or
/// `node:fs`. Both come before any file.
pub(crate) fn by_name<'a>(
    specifier: &str,
    stand_ins: impl IntoIterator<Item = &'a String>,
    engine: EngineKind,
) -> Option<Target> {
    if stand_ins.into_iter().any(|name| name == specifier) {
        return Some(Target::StandIn(specifier.into()));
    }
    if specifier == "eve" || specifier.starts_with("eve/") {
        return Some(Target::Provided(specifier.into()));
    }
    let name = format!("node:{}", specifier.trim_start_matches("node:"));
    let is_known = eve_instr_node_apis::module_source(specifier).is_some();
    match engine {
        EngineKind::Node => (is_known || specifier == name).then_some(Target::Node(name)),
        // `js/modules.js` provides `node:module`, since `createRequire` needs the module loader.
        EngineKind::Builtin if name == "node:module" => Some(Target::Provided(name)),
        EngineKind::Builtin if is_known => Some(Target::Node(name)),
        // The package undici implements Node's `fetch` with sockets, so the built-in `fetch`
        // replaces it.
        EngineKind::Builtin => {
            (specifier == "undici" || specifier == name).then(|| Target::Provided(specifier.into()))
        }
    }
}

/// The file of the module `id` in the project at `root`.
pub(crate) fn path_of(root: &Path, id: &str) -> PathBuf {
    let mut path = root.to_owned();
    for part in Path::new(file_of(id)).components() {
        if part == Component::ParentDir {
            path.pop();
        } else {
            path.push(part);
        }
    }
    path
}
