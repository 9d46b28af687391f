//! Modules that report when they start and finish loading, so that a build can name one that hangs.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use serde_json::json;

use crate::{
    module::{Module, ModuleFormat, ModuleId, Target},
    modules::{ImportKind, ModuleSource},
};

/// Wraps a source of modules, so that each ES module calls
/// [`EventSink::loading`](crate::engine::EventSink::loading).
pub(crate) struct TracedModules {
    plain: Arc<dyn ModuleSource>,
    traced: Mutex<BTreeMap<ModuleId, Arc<Module>>>,
}

impl TracedModules {
    pub(crate) fn new(plain: Arc<dyn ModuleSource>) -> Self {
        Self { plain, traced: Mutex::default() }
    }

    fn trace(&self, id: &str, module: Arc<Module>) -> Arc<Module> {
        if module.format != ModuleFormat::Esm {
            return module;
        }
        let with_reports = || {
            let mut module = Module::clone(&module);
            let report = |finished| format!("__reportLoading({}, {finished});", json!(id));
            module.code = format!("{}\n{}\n;{}", report(false), module.code, report(true));
            for [line, ..] in &mut module.lines {
                *line += 1;
            }
            Arc::new(module)
        };
        self.traced.lock().entry(id.into()).or_insert_with(with_reports).clone()
    }
}

impl ModuleSource for TracedModules {
    fn module(&self, id: &str) -> Result<Arc<Module>, String> {
        Ok(self.trace(id, self.plain.module(id)?))
    }

    fn compiled(&self, id: &str) -> Option<Arc<Module>> {
        Some(self.trace(id, self.plain.compiled(id)?))
    }

    fn resolve(&self, importer: &str, specifier: &str, via: ImportKind) -> Target {
        self.plain.resolve(importer, specifier, via)
    }
}
