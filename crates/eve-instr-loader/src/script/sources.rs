//! The modules of a project during a build: each is read and compiled once, on first need.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use eve_instr_model::manifest::{Module, ModuleFormat, ModuleId, Target};
use parking_lot::Mutex;
use serde::de::IgnoredAny;

use super::{
    StandIns,
    compile::compile,
    linker::Modules,
    resolve::{RAW, Resolver, Via},
};
use crate::{
    Diagnostic,
    project::{Project, decode, decode_with_nuls},
};

type Compiled = Result<Arc<Module>, Vec<Diagnostic>>;

pub(super) struct Sources {
    project: Project,
    resolver: Resolver,
    compiled: Mutex<BTreeMap<ModuleId, Compiled>>,
}

/// The file of the module `id` in the project at `root`.
pub(super) fn path_of(root: &Path, id: &str) -> PathBuf {
    let mut path = root.to_owned();
    for part in Path::new(id.strip_suffix(RAW).unwrap_or(id)).components() {
        if part == Component::ParentDir {
            path.pop();
        } else {
            path.push(part);
        }
    }
    path
}

impl Sources {
    pub(super) fn new(project: &Project, stand_ins: &StandIns) -> Self {
        let resolver = Resolver::new(project, stand_ins);
        Self { project: project.clone(), resolver, compiled: Mutex::default() }
    }

    /// The id of a definition's module. As in Node, a link's imports start from where it leads.
    pub(super) fn entry(&self, path: &Path) -> ModuleId {
        self.project.name_of(self.resolver.locate(path).as_ref().map_or(path, |(file, _)| file))
    }

    /// `entry` with what must load before it can run, or else all that is wrong with them.
    pub(super) fn check(&self, entry: &str) -> Result<BTreeSet<ModuleId>, Vec<Diagnostic>> {
        let mut problems = Vec::new();
        let (mut seen, mut waiting) = (BTreeSet::new(), vec![entry.to_owned()]);
        while let Some(id) = waiting.pop() {
            if !seen.insert(id.clone()) {
                continue;
            }
            let Ok(module) = self.get(&id).map_err(|found| problems.extend(found)) else {
                continue;
            };
            for import in module.imports.values().filter(|import| import.line.is_some()) {
                match &import.target {
                    Target::Module(id) => waiting.push(id.clone()),
                    Target::Broken(why) => {
                        problems.push(Diagnostic::with_fix_in(&id, why).at(import.line))
                    }
                    _ => {}
                }
            }
        }
        if problems.is_empty() { Ok(seen) } else { Err(problems) }
    }

    /// `entry` with all that it may load. What does not compile fails only if it is loaded.
    pub(super) fn graph(&self, entry: &str) -> BTreeMap<ModuleId, Arc<Module>> {
        let (mut graph, mut waiting) = (BTreeMap::new(), vec![entry.to_owned()]);
        while let Some(id) = waiting.pop() {
            if graph.contains_key(&id) {
                continue;
            }
            let module = self.module(&id).unwrap_or_else(|why| Arc::new(throwing(&why)));
            waiting.extend(module.targets().filter_map(|target| match target {
                Target::Module(id) => Some(id.clone()),
                _ => None,
            }));
            graph.insert(id, module);
        }
        graph
    }

    /// Whether any module that was compiled leads to `target`.
    pub(super) fn reach(&self, target: &Target) -> bool {
        let compiled = self.compiled.lock();
        compiled.values().flatten().any(|module| module.targets().any(|other| other == target))
    }

    fn get(&self, id: &str) -> Compiled {
        if let Some(known) = self.compiled.lock().get(id) {
            return known.clone();
        }
        let compiled = self.read(id).map(Arc::new);
        self.compiled.lock().entry(id.into()).or_insert(compiled).clone()
    }

    fn read(&self, id: &str) -> Result<Module, Vec<Diagnostic>> {
        let path = path_of(&self.project.root, id);
        let read = |decode: fn(&[u8]) -> _| {
            self.project.read_with(&path, decode).map_err(|problem| vec![problem])
        };
        let data = |format, code| Module { format, code, ..Module::default() };
        match &*extension_of(&path) {
            _ if id.ends_with(RAW) => Ok(data(ModuleFormat::Text, read(decode)?)),
            "json" => {
                let json = read(decode)?;
                serde_json::from_str::<IgnoredAny>(&json).map_err(|error| {
                    let problem = Diagnostic::new(id, format!("is not JSON: {error}"));
                    [problem.at(error.line() as u32).fix("correct the syntax there")]
                })?;
                Ok(data(ModuleFormat::Json, json))
            }
            "ts" | "mts" | "cts" | "tsx" | "js" | "mjs" | "cjs" | "jsx" => {
                Ok(self.link(compile(id, &read(decode_code)?)?, &path))
            }
            "node" | "wasm" => Err(vec![
                Diagnostic::new(id, "is compiled code, which eve-instr cannot load")
                    .fix("use a package that is plain JavaScript"),
            ]),
            _ => Err(vec![
                Diagnostic::new(id, "is imported, but is neither a module nor JSON")
                    .fix("end the import's path with `?raw` to get its text"),
            ]),
        }
    }

    fn link(&self, mut module: Module, path: &Path) -> Module {
        let follows_node = matches!(&*extension_of(path), "mjs" | "mts")
            || self.resolver.locate(path).is_some_and(|(_, in_esm_package)| in_esm_package);
        for (specifier, import) in &mut module.imports {
            import.target = self.resolver.resolve(path, specifier, Via::Import);
            import.honours_mark = !follows_node;
        }
        for (specifier, target) in &mut module.requires {
            *target = self.resolver.resolve(path, specifier, Via::Require);
        }
        module
    }
}

impl Modules for Sources {
    fn module(&self, id: &str) -> Result<Arc<Module>, String> {
        self.get(id).map_err(|problems| problems.iter().take(1).map(ToString::to_string).collect())
    }

    fn compiled(&self, id: &str) -> Option<Arc<Module>> {
        self.compiled.lock().get(id)?.clone().ok()
    }

    fn resolve(&self, importer: &str, specifier: &str, via: Via) -> Target {
        self.resolver.resolve(&path_of(&self.project.root, importer), specifier, via)
    }
}

fn extension_of(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn throwing(message: &str) -> Module {
    let code = format!("throw new Error({});", serde_json::Value::from(message));
    Module { format: ModuleFormat::CommonJs, code, ..Module::default() }
}

/// Code may hold a NUL in a literal. It starts with ASCII, so a wider encoding still shows in its
/// first two bytes.
fn decode_code(bytes: &[u8]) -> Option<String> {
    decode_with_nuls(bytes).filter(|code| !code.bytes().take(2).any(|byte| byte == 0))
}
