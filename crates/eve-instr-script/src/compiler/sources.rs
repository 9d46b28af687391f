//! The modules of a project during a build: each is read and compiled once, on first need.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use eve_instr_model::{Digest, Hasher};
use parking_lot::Mutex;
use serde::de::IgnoredAny;

use super::{compile::compile, packages::with_portable_ids, prune::prune, resolve::Resolver};
use crate::{
    diagnostic::Diagnostic,
    module::{
        EXPORT_OF_CONVERTER, EngineKind, Import, Module, ModuleFormat, ModuleGraph, ModuleId, RAW,
        Target, all_imports, is_installed, path_in_packages, reached,
    },
    modules::{ImportKind, ModuleSource, path_of, static_imports},
    paths::relative_path,
    project::ProjectFiles,
};

type CompileResult = Result<Arc<Module>, Vec<Diagnostic>>;

pub(crate) struct ProjectModules {
    files: Arc<dyn ProjectFiles>,
    engine: EngineKind,
    resolver: Resolver,
    compiled: Mutex<BTreeMap<ModuleId, CompileResult>>,
    /// The digest of each file's text, as it was read.
    digests: Mutex<BTreeMap<ModuleId, Digest>>,
    /// The source of each ES module of a package, which may be pruned.
    prunable: Mutex<BTreeMap<ModuleId, String>>,
}

impl ProjectModules {
    /// The modules in `files`. Each of `stand_ins` is a name, and the path of the file that the
    /// stand-in replaces. For Node, packages are resolved but not compiled.
    pub(crate) fn new(
        files: Arc<dyn ProjectFiles>,
        stand_ins: Vec<(String, PathBuf)>,
        engine: EngineKind,
    ) -> Self {
        let resolver = Resolver::new(&files, stand_ins, engine);
        let (compiled, digests, prunable) = Default::default();
        Self { files, engine, resolver, compiled, digests, prunable }
    }

    /// A digest of the ids and source text of `entry` and of every module that it may load. This is
    /// a tool's version, which parked calls store, so it must not depend on eve-instr's compiler,
    /// pruning or release.
    pub(crate) fn source_digest(&self, entry: &str) -> Digest {
        let (graph, mut hasher) = (self.graph(entry), Hasher::default());
        let digests = self.digests.lock();
        for id in graph.keys() {
            hasher.field(id).field(digests.get(id).copied().unwrap_or_default());
        }
        hasher.finish()
    }

    /// The id of a definition's module. As in Node, a symbolic link is resolved first.
    pub(crate) fn entry(&self, path: &Path) -> ModuleId {
        relative_path(
            self.files.root(),
            self.resolver.locate(path).as_ref().map_or(path, |(file, _)| file),
        )
    }

    /// The ids of `entry` and its static imports, or else every problem in those modules.
    pub(crate) fn check(&self, entry: &str) -> Result<BTreeSet<ModuleId>, Vec<Diagnostic>> {
        let mut problems = Vec::new();
        let load = |id: &str| {
            let module = self.get(id).map_err(|found| problems.extend(found)).unwrap_or_default();
            for (line, why) in module.broken_imports() {
                let problem = match why.split_once("; ") {
                    Some((message, fix)) => Diagnostic::new(id, message).fix(fix),
                    None => Diagnostic::new(id, why),
                };
                problems.push(problem.at(line));
            }
            Some(module)
        };
        let modules = reached(entry, load, static_imports);
        if problems.is_empty() { Ok(modules.into_keys().collect()) } else { Err(problems) }
    }

    /// `entry` and every module that it may load. A module that does not compile becomes a stub that throws
    /// when it is loaded.
    pub(crate) fn graph(&self, entry: &str) -> ModuleGraph {
        let load = |id: &str| self.module(id).unwrap_or_else(|why| Arc::new(throwing(&why)));
        reached(entry, |id| Some(load(id)), all_imports)
    }

    /// The modules that a manifest needs to run `entries`, without the unused parts of packages.
    pub(crate) fn pruned_graph(&self, entries: &[ModuleId]) -> ModuleGraph {
        let graph = entries.iter().flat_map(|entry| self.graph(entry)).collect();
        let prunable = self.prunable.lock();
        if self.engine == EngineKind::Node {
            return with_portable_ids(&graph);
        } else if prunable.is_empty() {
            return graph;
        }
        prune(&graph, &prunable, entries).unwrap_or(graph)
    }

    /// Makes `entry` import zod's converter to JSON Schema, if `entry` uses zod. A module that creates tools
    /// during a turn needs the converter, and by then only the manifest's modules can be loaded.
    pub(crate) fn keep_schema_converter(&self, entry: &str) {
        const CORE: &str = "zod/v4/core";
        let graph = self.graph(entry);
        let target = self.resolve(entry, CORE, ImportKind::Import);
        let uses_zod =
            graph.keys().filter_map(|id| path_in_packages(id)).any(|path| path.starts_with("zod/"));
        let Some(module) = graph.get(entry).filter(|module| module.format == ModuleFormat::Esm)
        else {
            return;
        };
        // Two definitions can be one module, through a link.
        let is_kept = module.code.ends_with(EXPORT_OF_CONVERTER);
        if is_kept || !uses_zod || !matches!(target, Target::Module(_)) {
            return;
        }
        let mut module = Module::clone(module);
        module.code.extend(["\n", EXPORT_OF_CONVERTER]);
        let import = module.imports.entry(CORE.into()).or_insert(Import::of(target));
        import.names.insert("toJSONSchema".into());
        import.line.get_or_insert(1);
        self.compiled.lock().insert(entry.into(), Ok(Arc::new(module)));
    }

    /// Whether any compiled module imports `target`.
    pub(crate) fn reach(&self, target: &Target) -> bool {
        let compiled = self.compiled.lock();
        compiled.values().flatten().any(|module| module.targets().any(|other| other == target))
    }

    fn get(&self, id: &str) -> CompileResult {
        if let Some(known) = self.compiled.lock().get(id) {
            return known.clone();
        }
        let compiled = self.read(id).map(Arc::new);
        self.compiled.lock().entry(id.into()).or_insert(compiled).clone()
    }

    fn read(&self, id: &str) -> Result<Module, Vec<Diagnostic>> {
        let path = path_of(self.files.root(), id);
        let digested = |text: Result<String, Diagnostic>| {
            let text = text.map_err(|problem| vec![problem])?;
            self.digests.lock().insert(id.into(), Digest::of(&text));
            Ok::<_, Vec<Diagnostic>>(text)
        };
        let data = |format, code| Module { format, code, ..Module::default() };
        let is_on_node = self.engine == EngineKind::Node;
        let is_left_to_node = is_on_node && is_installed(id);
        let extension = extension_of(&path);
        match &*extension {
            _ if id.ends_with(RAW) => {
                Ok(data(ModuleFormat::Text, digested(self.files.read_text(&path))?))
            }
            "mjs" if is_left_to_node => Ok(data(ModuleFormat::NodeEsm, String::new())),
            "js" if is_left_to_node && self.is_in_esm_package(&path) => {
                Ok(data(ModuleFormat::NodeEsm, String::new()))
            }
            "js" | "cjs" if is_left_to_node => Ok(data(ModuleFormat::NodeCommonJs, String::new())),
            "node" if is_on_node => Ok(data(ModuleFormat::NodeCommonJs, String::new())),
            "json" => {
                let json = digested(self.files.read_text(&path))?;
                serde_json::from_str::<IgnoredAny>(&json).map_err(|error| {
                    let problem = Diagnostic::new(id, format!("is not JSON: {error}"));
                    [problem.at(error.line() as u32).fix("correct the syntax there")]
                })?;
                Ok(data(ModuleFormat::Json, json))
            }
            extension if crate::module::EXTENSIONS.contains(&extension) => {
                let source = digested(self.files.read_code(&path))?;
                let module = self.link(compile(id, &source)?, &path);
                let is_plain = matches!(extension, "js" | "mjs");
                if is_plain && is_installed(id) && module.format == ModuleFormat::Esm {
                    self.prunable.lock().insert(id.into(), source);
                }
                Ok(module)
            }
            "node" => Err(vec![
                Diagnostic::new(id, "is a native addon, which the built-in engine cannot load")
                    .fix("try `--engine node`")
                    .unsupported(),
            ]),
            "wasm" => Err(vec![
                Diagnostic::new(id, "is compiled code, which cannot be imported")
                    .fix("give its bytes to `WebAssembly`, and try `--engine node`")
                    .unsupported(),
            ]),
            _ => Err(vec![
                Diagnostic::new(id, "is imported, but is neither a module nor JSON")
                    .fix("end the import's path with `?raw` to get its text"),
            ]),
        }
    }

    fn is_in_esm_package(&self, path: &Path) -> bool {
        self.resolver.locate(path).is_some_and(|(_, in_esm_package)| in_esm_package)
    }

    fn link(&self, mut module: Module, path: &Path) -> Module {
        let follows_node =
            matches!(&*extension_of(path), "mjs" | "mts") || self.is_in_esm_package(path);
        for (specifier, import) in &mut module.imports {
            import.target = self.resolver.resolve(path, specifier, ImportKind::Import);
            import.honours_mark = !follows_node;
        }
        for (specifier, target) in &mut module.requires {
            *target = self.resolver.resolve(path, specifier, ImportKind::Require);
        }
        module
    }
}

impl ModuleSource for ProjectModules {
    fn module(&self, id: &str) -> Result<Arc<Module>, String> {
        self.get(id).map_err(|problems| problems.iter().take(1).map(ToString::to_string).collect())
    }

    fn compiled(&self, id: &str) -> Option<Arc<Module>> {
        self.compiled.lock().get(id)?.clone().ok()
    }

    fn resolve(&self, importer: &str, specifier: &str, via: ImportKind) -> Target {
        self.resolver.resolve(&path_of(self.files.root(), importer), specifier, via)
    }
}

fn extension_of(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn throwing(message: &str) -> Module {
    let code = format!("throw new Error({});", serde_json::Value::from(message));
    Module { format: ModuleFormat::CommonJs, code, ..Module::default() }
}
