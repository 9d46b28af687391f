//! Implements Node's module hooks. Rust supplies the agent's own files, and Node loads packages itself.

use std::{fs, path::Path, sync::Arc};

use eve_instr_model::BoxError;
use eve_instr_node_apis::{BuildInput, OutsideRead};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use crate::{
    compiler,
    engine::InstanceConfig,
    js,
    linking::{self, FACADE, ModuleLinks, OWN},
    module::{EngineKind, Import, ModuleFormat, Target, without_carrying},
    modules::by_name,
};

/// The global in which `js/main.mjs` stores the object that `../js/` uses as `import.meta.native`.
const NATIVE: &str = "globalThis[Symbol.for('eve-instr.native')]";

pub(super) struct Linker {
    pub(super) links: ModuleLinks,
}

impl Linker {
    pub(super) fn new(config: Arc<InstanceConfig>) -> Self {
        Self { links: ModuleLinks { config, engine: EngineKind::Node } }
    }

    /// Resolves `specifier` from the module at the URL `parent`. Returns `None` to let Node resolve it.
    pub(super) fn resolve(&self, parent: &str, specifier: &str) -> Option<String> {
        // SQLite reads files natively. js/watch.mjs reports a `require` of it.
        if specifier == "node:sqlite" {
            self.links.config.observe(OutsideRead::Unseen);
        }
        if specifier.starts_with(OWN) {
            return Some(specifier.into());
        } else if let Some(own) = ModuleLinks::own(parent, specifier) {
            return Some(own);
        }
        let mut import = if !parent.starts_with("file:") {
            self.links.import(parent, specifier)
        } else {
            let importer = self.links.module_at(parent);
            match self.links.config.modules.compiled(&importer) {
                Some(module) if module.format == ModuleFormat::Esm => {
                    let import = self.links.import(&importer, specifier);
                    // Node can find a package whose name was computed, though no manifest lists it.
                    let is_unlisted = matches!(import.target, Target::Broken(_))
                        && !module.imports.contains_key(specifier);
                    (!is_unlisted || specifier.starts_with('.')).then_some(import)?
                }
                Some(module) if module.imports.contains_key(specifier) => {
                    self.links.import(&importer, specifier)
                }
                _ => self.import_by_package(&importer, specifier)?,
            }
        };
        if let Target::Module(id) = &import.target
            && self.links.format(id).is_some_and(ModuleFormat::is_left_to_node)
            && !self.links.path(id).exists()
        {
            let why = format!("cannot find {id}; install the packages, as with `npm install`");
            import.target = Target::Broken(why);
        }
        let is_esm =
            |id| matches!(self.links.format(id), Some(ModuleFormat::Esm | ModuleFormat::NodeEsm));
        match &import.target {
            Target::Module(id) if is_esm(id) => {
                Url::from_file_path(self.links.path(id)).ok().map(String::from)
            }
            Target::Node(name) => Some(name.clone()),
            _ => {
                let name = linking::facade_name(import);
                let import = form_urlencoded::byte_serialize(&name.as_bytes()[FACADE.len()..]);
                Some(format!("{FACADE}{}", import.collect::<String>()))
            }
        }
    }

    /// Resolves a package's import of `eve/*` or of a stand-in to the module that the agent's own files get.
    fn import_by_package(&self, importer: &str, specifier: &str) -> Option<Import> {
        let target = by_name(specifier, self.links.config.stand_ins.keys(), EngineKind::Node)
            .filter(|target| !matches!(target, Target::Node(_)))?;
        // Only the package's source tells which names it imports.
        let source = fs::read_to_string(self.links.path(importer)).unwrap_or_default();
        let listed =
            compiler::compile(importer, &source).unwrap_or_default().imports.remove(specifier);
        Some(Import { target, ..listed.unwrap_or_else(|| self.links.import(importer, specifier)) })
    }

    /// Loads `url`. The result is `{ source }`, or null to leave the URL to Node. For a facade, it
    /// may be `{ namesOf }`: Node then calls again with the export `names` of that target.
    pub(super) fn load(&self, url: &str, names: Option<Vec<String>>) -> Result<Value, BoxError> {
        let source = if let Some(name) = url.strip_prefix(OWN) {
            let source = match name {
                "current.js" => include_str!("js/current.mjs"),
                _ => js::source(name).ok_or("there is no such module")?,
            };
            format!("import.meta.native = {NATIVE};{source}")
        } else if let Some(import) = url.strip_prefix(FACADE) {
            let (import, _) = form_urlencoded::parse(import.as_bytes()).next().unwrap_or_default();
            let mut import: Import = serde_json::from_str(&import)?;
            if import.whole && names.is_none() {
                return Ok(json!({ "namesOf": json!(import.target).to_string() }));
            }
            import.names.extend(names.unwrap_or_default());
            linking::facade(&import)
        } else {
            let id = self.links.module_at(url);
            match self.links.config.modules.compiled(&id) {
                Some(module) if module.format == ModuleFormat::Esm => {
                    self.with_meta(&id, &without_carrying(&module.code, " "))
                }
                _ => {
                    self.note_package_file(&self.links.path(&id));
                    return Ok(Value::Null);
                }
            }
        };
        Ok(json!({ "source": source }))
    }

    /// Adds the fields that the built-in engine gives `import.meta`, without changing line numbers.
    fn with_meta(&self, id: &str, code: &str) -> String {
        if !code.contains("import.meta") {
            return code.into();
        }
        let file = self.links.path(id);
        let place =
            json!({ "filename": file.to_str(), "dirname": file.parent().map(Path::to_str) });
        let require = format!("{NATIVE}.requireFrom({})", json!(id));
        format!("Object.assign(import.meta, {place}, {{ require: {require} }});{code}")
    }

    /// Records a package file as an input of the build, with the files and folders that decide how
    /// its imports resolve.
    pub(super) fn note_package_file(&self, file: &Path) {
        let observe = |input| self.links.config.observe(OutsideRead::Input(input));
        observe(BuildInput::Content(file.into()));
        observe(BuildInput::Kind(file.into()));
        for folder in file.ancestors().skip(1) {
            observe(BuildInput::Content(folder.join("package.json")));
            observe(BuildInput::Listing(folder.join("node_modules")));
        }
    }

    /// The format, the code and the path of a module.
    pub(super) fn open(&self, id: &str) -> Result<Value, BoxError> {
        let module = self.links.config.modules.module(id)?;
        let code = match module.format {
            ModuleFormat::CommonJs => without_carrying(&module.code, " "),
            _ => module.code.clone(),
        };
        Ok(json!({ "format": module.format, "code": code, "filename": self.links.path(id) }))
    }

    /// Rewrites a V8 stack trace, with module ids in place of URLs and paths.
    pub(super) fn stack(&self, stack: &str) -> String {
        let frame = |line: &str| {
            let line = line.trim().trim_end_matches(')');
            let place =
                &line[line.find("file://").or_else(|| line.find(" (/").map(|at| at + 2))?..];
            let (file, row, column) = match line.strip_prefix("at ") {
                Some(_) => {
                    let (rest, column) = place.rsplit_once(':')?;
                    rest.rsplit_once(':').map(|(file, row)| (file, row, column))?
                }
                // The first line of an error in linking.
                None if place == line => {
                    place.rsplit_once(':').map(|(file, row)| (file, row, "1"))?
                }
                None => return None,
            };
            Some(format!("at {}:{row}:{column}\n", self.links.module_at(file)))
        };
        stack.lines().filter_map(|line| frame(&line.replacen("at /", "at  (/", 1))).collect()
    }
}
