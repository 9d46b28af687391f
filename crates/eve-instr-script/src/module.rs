//! Compiled modules, as a manifest stores them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
    sync::Arc,
};

use serde::{
    Deserialize, Serialize,
    de::{IntoDeserializer, value},
};

/// The extensions of the files that are compiled as code, in the order in which an import tries them.
pub const EXTENSIONS: [&str; 8] = ["ts", "tsx", "mts", "cts", "js", "jsx", "mjs", "cjs"];

/// A module's `/`-separated path from the project root. The id of a file imported as text ends in
/// `?raw`.
pub type ModuleId = String;

/// Marks the id of a file that is imported as text.
pub(crate) const RAW: &str = "?raw";

/// The file that a module's id or an import's specifier names.
pub fn file_of(id: &str) -> &str {
    id.strip_suffix(RAW).unwrap_or(id)
}

/// The part of `id` after the last `node_modules/`, or `None` if the file is not in an installed package.
pub fn path_in_packages(id: &str) -> Option<&str> {
    id.rsplit_once("/node_modules/").map(|(_, inner)| inner).or(id.strip_prefix("node_modules/"))
}

/// Whether the file `id` belongs to an installed package.
pub fn is_installed(id: &str) -> bool {
    path_in_packages(id).is_some()
}

/// Modules by id.
pub type ModuleGraph = BTreeMap<ModuleId, Arc<Module>>;

/// `entry`, and every module of the project itself that `entry` may load.
pub fn own_modules(modules: &ModuleGraph, entry: &str) -> ModuleGraph {
    reached(entry, |id| modules.get(id).filter(|_| !is_installed(id)).cloned(), all_imports)
}

/// `entry` and its transitive imports by `imports_of`. Skips a module for which `load` returns `None`.
pub(crate) fn reached(
    entry: &str,
    mut load: impl FnMut(&str) -> Option<Arc<Module>>,
    imports_of: fn(&Module) -> Vec<ModuleId>,
) -> ModuleGraph {
    let (mut found, mut waiting) = (ModuleGraph::new(), vec![entry.to_owned()]);
    while let Some(id) = waiting.pop() {
        if !found.contains_key(&id)
            && let Some(module) = load(&id)
        {
            waiting.extend(imports_of(&module));
            found.insert(id, module);
        }
    }
    found
}

/// The modules that `module` may load, also by `import()` and `require`.
pub(crate) fn all_imports(module: &Module) -> Vec<ModuleId> {
    module.targets().filter_map(Target::module_id).map(Into::into).collect()
}

/// One file of code or data, ready for an engine.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Module {
    /// How to read `code`.
    pub format: ModuleFormat,
    /// JavaScript source, JSON or text.
    pub code: String,
    /// The module's imports, by specifier.
    pub imports: BTreeMap<String, Import>,
    /// The targets of its `require` calls, by specifier.
    pub requires: BTreeMap<String, Target>,
    /// The line of its default export in the author's source.
    pub export_line: Option<u32>,
    /// A source map: `[line, column, source line]` for each position in `code` where the source
    /// line changes. Lines count from 1 and columns from 0. Installed packages have no map.
    pub lines: Vec<[u32; 3]>,
    /// Whether it has a top-level `await`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits: bool,
    #[cfg(feature = "engine")]
    #[serde(skip)]
    pub(crate) bytecode: crate::bytecode_cache::BytecodeCache,
}

// The code that the compiler adds to an author's module.

/// The functions of `js/current.js` that wrap an awaited value, and the items of a `for await`.
pub(crate) const CARRY: &str = "__carryMemo";
pub(crate) const CARRY_THROUGH: &str = "__carryMemoThrough";
/// The variables of CommonJS that an ES module may use too, as under a bundler.
pub(crate) const BORROWED_FROM_COMMONJS: [(&str, &str); 3] = [
    ("require", "var require = import.meta.require;"),
    ("__dirname", "var __dirname = import.meta.dirname;"),
    ("__filename", "var __filename = import.meta.filename;"),
];
/// The statements around an ES module that assigns `module.exports`.
pub(crate) const DECLARATION_OF_MODULE: &str = "var module = { exports: {} };";
pub(crate) const EXPORT_OF_MODULE: &str = "export default module.exports;";
pub(crate) const EXPORT_OF_CONVERTER: &str =
    r#";export { toJSONSchema as __toJSONSchema } from "zod/v4/core";"#;

/// Removes the calls that the compiler puts around awaited values for the built-in engine. Each byte of a
/// call's name is replaced with `filler`. Node does not need the calls, and a function's source may run where
/// they are undefined, as in a worker or a browser.
pub(crate) fn without_carrying(code: &str, filler: &str) -> String {
    [CARRY, CARRY_THROUGH].iter().fold(code.into(), |code: String, name| {
        code.replace(&format!("{name}("), &format!("{}(", filler.repeat(name.len())))
    })
}

impl Module {
    /// The code without what the compiler added, for a person to read.
    pub fn readable_code(&self) -> String {
        let code = without_carrying(self.before_export_of_module().unwrap_or(&self.code), "");
        let borrowed = BORROWED_FROM_COMMONJS.iter().map(|(_, declaration)| *declaration);
        let added = borrowed.chain([DECLARATION_OF_MODULE, EXPORT_OF_CONVERTER]);
        added.fold(code, |code, statement| code.replace(statement, "")).trim().to_owned()
    }

    /// The code before [`EXPORT_OF_MODULE`], if the compiler appended that.
    pub(crate) fn before_export_of_module(&self) -> Option<&str> {
        let compiled = self.code.strip_suffix(EXPORT_OF_CONVERTER).map(str::trim_end);
        compiled.unwrap_or(&self.code).strip_suffix(EXPORT_OF_MODULE)
    }

    /// The modules that this module imports statically.
    pub fn static_imports(&self) -> impl Iterator<Item = &ModuleId> {
        self.imports.values().filter_map(|import| match &import.target {
            Target::Module(id) if import.line.is_some() => Some(id),
            _ => None,
        })
    }

    /// The targets of the module's imports and `require` calls.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.imports.values().map(|import| &import.target).chain(self.requires.values())
    }
}

#[cfg(feature = "engine")]
impl Module {
    /// The line and the message of each static import that cannot be loaded.
    pub(crate) fn broken_imports(&self) -> impl Iterator<Item = (u32, &str)> {
        self.imports.values().filter_map(|import| match &import.target {
            Target::Broken(why) => Some((import.line?, why.as_str())),
            _ => None,
        })
    }
}

/// The kinds of module.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModuleFormat {
    /// An ES module.
    Esm,
    /// A script that fills in `module.exports`.
    CommonJs,
    /// A JSON value.
    Json,
    /// A string.
    #[default]
    Text,
    /// A package's ES module, which Node loads itself. It has no `code`.
    NodeEsm,
    /// A package's CommonJS or a native addon, which Node loads itself. It has no `code`.
    NodeCommonJs,
}

impl ModuleFormat {
    /// Whether Node loads such a module itself, so that a manifest has no code for it.
    pub fn is_left_to_node(self) -> bool {
        matches!(self, Self::NodeEsm | Self::NodeCommonJs)
    }
}

/// The JavaScript engine that runs an agent's modules.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EngineKind {
    /// QuickJS, inside this process. Each session has its own copy of the modules.
    #[default]
    Builtin,
    /// Node 20.6 or later from `PATH`, with sockets, child processes and native addons. One process
    /// serves all sessions, so they share module variables and connection pools, as in eve.
    Node,
}

impl EngineKind {
    /// Whether this is the default.
    pub fn is_builtin(&self) -> bool {
        *self == Self::Builtin
    }
}

impl fmt::Display for EngineKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for EngineKind {
    type Err = value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

/// A module's imports from one specifier.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Import {
    /// Where the specifier leads.
    pub target: Target,
    /// The exports that are asked for by name.
    pub names: BTreeSet<String>,
    /// Whether all exports are wanted, as by `import *` or `import()`.
    pub whole: bool,
    /// Whether a default import honours CommonJS's `__esModule` flag, as bundlers do and Node does not.
    pub honours_mark: bool,
    /// The line of the statement in the author's source. `import()` has none.
    pub line: Option<u32>,
}

#[cfg(feature = "engine")]
impl Import {
    /// A dynamic `import()` of `target` that names no exports.
    pub(crate) fn of(target: Target) -> Self {
        Self { target, names: BTreeSet::new(), whole: false, honours_mark: false, line: None }
    }
}

/// What a specifier resolves to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// A file.
    Module(ModuleId),
    /// One of Node's modules, with its `node:` prefix.
    Node(String),
    /// A part of eve, or another module that the loader supplies. A missing export fails when it is
    /// used.
    Provided(String),
    /// A module that the embedding program replaces with a stand-in.
    StandIn(String),
    /// The specifier did not resolve. Loading the import fails with this message.
    Broken(String),
}

impl Target {
    /// The id of the file, if the specifier leads to one.
    pub(crate) fn module_id(&self) -> Option<&str> {
        match self {
            Self::Module(id) => Some(id),
            _ => None,
        }
    }
}

#[test]
fn readable_code_has_no_added_export() {
    let own = "module.exports = 1;";
    let compiled = format!("{DECLARATION_OF_MODULE}{own}\n{EXPORT_OF_MODULE}");
    for code in [format!("{compiled}\n{EXPORT_OF_CONVERTER}"), compiled] {
        assert_eq!(Module { code, ..Module::default() }.readable_code(), own);
    }
}

#[test]
fn only_a_folder_named_node_modules_holds_packages() {
    let ids =
        ["node_modules/a/x.js", "../node_modules/b/node_modules/a/x.js", "my_node_modules/a/x.js"];
    assert_eq!(ids.map(path_in_packages), [Some("a/x.js"), Some("a/x.js"), None]);
}
