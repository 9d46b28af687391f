//! What both engines need to link an agent's modules.
//!
//! An engine links ES modules itself. Every other import (CommonJS, JSON, text, eve's modules,
//! stand-ins) is a value in `js/modules.js`, behind a facade. A facade is a small generated module
//! that exports exactly the imported names, so a name that is never used cannot fail linking.

use std::{path::PathBuf, sync::Arc};

use serde_json::json;
use url::Url;

use crate::{
    engine::InstanceConfig,
    module::{EngineKind, Import, ModuleFormat, Target},
    modules::{ImportKind, by_name, path_of},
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
    pub(crate) config: Arc<InstanceConfig>,
    pub(crate) engine: EngineKind,
}

impl ModuleLinks {
    /// The name of the module in `js/` that `specifier` refers to, if `importer` is in `js/` too.
    pub(crate) fn own(importer: &str, specifier: &str) -> Option<String> {
        let name = specifier.strip_prefix("./").filter(|_| is_ours(importer))?;
        Some(format!("{OWN}{name}"))
    }

    /// Resolves an `import` of `specifier` in `importer`.
    pub(crate) fn import(&self, importer: &str, specifier: &str) -> Import {
        if let Some(id) = specifier.strip_prefix(ENTRY).filter(|_| is_ours(importer)) {
            let import = Import::of(Target::Module(id.into()));
            return Import { names: ["default".into()].into(), honours_mark: true, ..import };
        }
        let listed = self.config.modules.compiled(importer);
        listed.and_then(|module| module.imports.get(specifier).cloned()).unwrap_or_else(|| Import {
            whole: true,
            ..Import::of(self.computed(importer, specifier, ImportKind::Import))
        })
    }

    /// Resolves `specifier` from `importer`, by the rules of `import` if `as_import`, else of `require`.
    pub(crate) fn target(&self, importer: &str, specifier: &str, as_import: bool) -> Target {
        if as_import {
            return self.import(importer, specifier).target;
        }
        let listed = self.config.modules.compiled(importer);
        listed
            .and_then(|module| module.requires.get(specifier).cloned())
            .unwrap_or_else(|| self.computed(importer, specifier, ImportKind::Require))
    }

    fn computed(&self, importer: &str, specifier: &str, via: ImportKind) -> Target {
        by_name(specifier, self.config.stand_ins.keys(), self.engine)
            .unwrap_or_else(|| self.config.modules.resolve(importer, specifier, via))
    }

    pub(crate) fn format(&self, id: &str) -> Option<ModuleFormat> {
        self.config.modules.module(id).ok().map(|module| module.format)
    }

    pub(crate) fn path(&self, id: &str) -> PathBuf {
        path_of(&self.config.root, id)
    }

    /// The id of the module at a path or a `file:` URL.
    pub(crate) fn module_at(&self, location: &str) -> String {
        let from_url = Url::parse(location).ok().and_then(|url| url.to_file_path().ok());
        relative_path(&self.config.root, &from_url.unwrap_or_else(|| location.into()))
    }
}

fn is_ours(module: &str) -> bool {
    module.starts_with(OWN) || module.starts_with(FACADE)
}

/// The name of the facade for `import`. Equal imports share a facade.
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
