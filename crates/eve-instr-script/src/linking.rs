//! What both engines need to link an agent's modules.
//!
//! An engine links ES modules itself. Every other import (CommonJS, JSON, text, eve's modules,
//! stand-ins) is a value in `js/modules.js`, behind a facade. A facade is a small generated module
//! that exports exactly the imported names, so a name that is never used cannot fail linking.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use serde_json::json;
use url::Url;

use crate::{
    engine::InstanceConfig,
    module::{EngineKind, Import, ModuleFormat, Target},
    modules::{ImportKind, Modules, builtin, path_of},
    paths::relative_path,
};

/// The prefix of the names of the modules in `js/`.
pub(crate) const OWN: &str = "eve-instr:";
/// The prefix of a facade's name. The facade's [`Import`] follows, as JSON.
pub(crate) const FACADE: &str = "eve-instr-facade:";
/// The prefix of a specifier with which the modules in `js/` import a definition.
pub(crate) const ENTRY: &str = "entry:";

/// The modules of one instance, and where their specifiers lead.
#[derive(Clone)]
pub(crate) struct ModuleLinks {
    pub(crate) modules: Arc<dyn Modules>,
    root: PathBuf,
    engine: EngineKind,
}

impl ModuleLinks {
    pub(crate) fn new(config: &InstanceConfig, engine: EngineKind) -> Self {
        Self { modules: config.modules.clone(), root: config.root.clone(), engine }
    }

    /// The name of the module in `js/` that `specifier` refers to, if `importer` is in `js/` too.
    pub(crate) fn own(importer: &str, specifier: &str) -> Option<String> {
        let name = specifier.strip_prefix("./").filter(|_| is_ours(importer))?;
        Some(format!("{OWN}{name}"))
    }

    /// What `importer` gets from importing `specifier`.
    pub(crate) fn import(&self, importer: &str, specifier: &str) -> Import {
        if let Some(id) = specifier.strip_prefix(ENTRY).filter(|_| is_ours(importer)) {
            let (target, names) = (Target::Module(id.into()), ["default".into()].into());
            return Import { target, names, whole: false, honours_mark: true, line: None };
        }
        let listed = self.modules.compiled(importer);
        listed.and_then(|module| module.imports.get(specifier).cloned()).unwrap_or_else(|| Import {
            target: self.computed(importer, specifier, ImportKind::Import),
            names: BTreeSet::new(),
            whole: true,
            honours_mark: false,
            line: None,
        })
    }

    /// Where `specifier` leads from `importer`.
    pub(crate) fn target(&self, importer: &str, specifier: &str, via: ImportKind) -> Target {
        if via == ImportKind::Import {
            return self.import(importer, specifier).target;
        }
        let listed = self.modules.compiled(importer);
        listed
            .and_then(|module| module.requires.get(specifier).cloned())
            .unwrap_or_else(|| self.computed(importer, specifier, via))
    }

    fn computed(&self, importer: &str, specifier: &str, via: ImportKind) -> Target {
        builtin(specifier, self.engine)
            .unwrap_or_else(|| self.modules.resolve(importer, specifier, via))
    }

    pub(crate) fn format(&self, id: &str) -> Option<ModuleFormat> {
        self.modules.module(id).ok().map(|module| module.format)
    }

    pub(crate) fn path(&self, id: &str) -> PathBuf {
        path_of(&self.root, id)
    }

    /// The id of the module at a path or a `file:` URL.
    pub(crate) fn module_at(&self, location: &str) -> String {
        let from_url = Url::parse(location).ok().and_then(|url| url.to_file_path().ok());
        relative_path(&self.root, &from_url.unwrap_or_else(|| location.into()))
    }
}

fn is_ours(module: &str) -> bool {
    module.starts_with(OWN) || module.starts_with(FACADE)
}

/// The name of the facade for `import`. Equal imports share one.
pub(crate) fn facade_name(import: Import) -> String {
    format!("{FACADE}{}", json!(Import { line: None, ..import }))
}

/// The source of the facade for `import`. `import.names` must list every name to export.
pub(crate) fn facade(import: &Import) -> String {
    let mut source = format!(
        "import {{ exportsOf }} from './modules.js'; const pick = exportsOf({}, {});",
        json!(import.target),
        import.honours_mark
    );
    for (index, name) in import.names.iter().map(|name| json!(name)).enumerate() {
        source += &format!("const _{index} = pick({name}); export {{ _{index} as {name} }};");
    }
    source
}
