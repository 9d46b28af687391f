//! Resolves and loads modules for QuickJS.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use eve_instr_node_apis as node;
use rquickjs::{
    Ctx, Function, Module, Object, Result, Value,
    context::EvalOptions,
    loader::{ImportAttributes, Loader, Resolver},
    module::Declared,
};
use serde_json::json;

use super::bridge;
use crate::{
    engine::InstanceConfig,
    js,
    linking::{self, ENTRY, FACADE, ModuleLinks, OWN},
    module::{self, EngineKind, Import, ModuleFormat, ModuleId, Target, reached},
    modules::static_imports,
};

#[derive(Clone)]
pub(super) struct Linker {
    links: ModuleLinks,
    /// The modules that are known to import no top-level `await`.
    synchronous: BTreeSet<ModuleId>,
    /// The modules that are known to be safe to load from bytecode.
    readable: BTreeSet<ModuleId>,
}

impl Linker {
    pub(super) fn new(config: &Arc<InstanceConfig>) -> Self {
        let links = ModuleLinks { config: config.clone(), engine: EngineKind::Builtin };
        Self { links, synchronous: BTreeSet::new(), readable: BTreeSet::new() }
    }

    fn module(&self, ctx: &Ctx<'_>, id: &str) -> Result<Arc<module::Module>> {
        self.links.config.modules.module(id).map_err(|why| bridge::throw(ctx, why))
    }

    /// Whether `id`, or a module that is evaluated before it, has a top-level `await`.
    fn awaits(&mut self, id: &str) -> bool {
        !all_pass(&self.links, id, &mut self.synchronous, |module| !module.awaits)
    }

    /// Whether `id` and all of its imports have bytecode and link without running code. Only then is it
    /// certain that no code sees a partly deserialized module.
    fn is_readable(&mut self, id: &str) -> bool {
        all_pass(&self.links, id, &mut self.readable, |module| {
            let lacks_bytecode =
                module.format == ModuleFormat::Esm && module.bytecode.0.get().is_none();
            !lacks_bytecode && links_quietly(&self.links, module)
        })
    }

    /// Compiles the definition `id` with its imports, unless that would run any code.
    pub(super) fn prepare(&self, ctx: &Ctx<'_>, id: &str) -> Result<()> {
        if all_pass(&self.links, id, &mut BTreeSet::new(), |it| links_quietly(&self.links, it)) {
            Module::declare(
                ctx.clone(),
                OWN,
                format!("import {};", json!(format!("{ENTRY}{id}"))),
            )?;
        }
        Ok(())
    }

    /// Adds to `native` the functions that `js/modules.js` needs.
    pub(super) fn define<'js>(&self, native: &Object<'js>) -> Result<()> {
        let linker = self.clone();
        bridge::define(native, "resolve", move |importer: String, name: String, esm: bool| {
            json!(linker.links.target(&importer, &name, esm)).to_string()
        })?;
        let linker = self.clone();
        bridge::define(native, "open", move |ctx: Ctx<'js>, id: String| linker.open(&ctx, &id))?;
        let links = self.links.clone();
        bridge::define(native, "moduleAt", move |location: String| links.module_at(&location))?;
        bridge::define(native, "nodeModule", |ctx: Ctx<'js>, name: String| {
            node::require_builtin(&ctx, &name)
        })
    }

    /// Implements `native.open`. `value` is the exports, or for CommonJS the uncalled wrapper function.
    fn open<'js>(&self, ctx: &Ctx<'js>, id: &str) -> Result<Object<'js>> {
        let module = self.module(ctx, id)?;
        let opened = Object::new(ctx.clone())?;
        opened.set("format", json!(module.format).as_str())?;
        locate(&opened, &self.links.path(id))?;
        match module.format {
            ModuleFormat::Esm => {
                opened.set("value", bridge::namespace(ctx, &format!("{ENTRY}{id}"))?)?
            }
            ModuleFormat::Json => opened.set("value", ctx.json_parse(&*module.code)?)?,
            ModuleFormat::Text => opened.set("value", &module.code)?,
            ModuleFormat::NodeEsm | ModuleFormat::NodeCommonJs => {
                return Err(bridge::throw(ctx, format!("{id} was left for Node to load")));
            }
            ModuleFormat::CommonJs => {
                let mut options = EvalOptions::default();
                (options.strict, options.filename) = (false, Some(id.into()));
                let code = &module.code;
                let wrapped =
                    format!("(function(exports,require,module,__filename,__dirname){{{code}\n}})");
                opened.set("value", ctx.eval_with_options::<Value, _>(wrapped, options)?)?;
            }
        }
        Ok(opened)
    }

    fn parse<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        id: &str,
        module: &module::Module,
    ) -> Result<Module<'js, Declared>> {
        let mut code = module.code.clone();
        if self.awaits(id) {
            // If a module has no top-level `await` but imports one, QuickJS leaves the module
            // pending for ever, and its next importer never runs. An `await` in the module itself
            // avoids that.
            code += "\n;if (false) await 0;";
        }
        let declared = Module::declare(ctx.clone(), id, code)?;
        // A build's modules run once, so their bytecode would never be read.
        if self.links.config.observer.is_none() && module.bytecode.0.get().is_none() {
            module.bytecode.0.set(node::Bytecode::of(&declared)?).ok();
        }
        Ok(declared)
    }

    fn declare<'js>(&mut self, ctx: &Ctx<'js>, id: &str) -> Result<Module<'js, Declared>> {
        let module = self.module(ctx, id)?;
        let declared = match module.bytecode.0.get() {
            Some(bytecode) if self.is_readable(id) => bytecode.declare(ctx)?,
            _ => self.parse(ctx, id, &module)?,
        };
        if module.code.contains("import.meta") {
            let meta = declared.meta()?;
            locate(&meta, &self.links.path(id))?;
            let require_from: Function = bridge::native(ctx)?.get("requireFrom")?;
            meta.set("require", require_from.call::<_, Value>((id,))?)?;
        }
        Ok(declared)
    }
}

impl Resolver for Linker {
    fn resolve<'js>(
        &mut self,
        _: &Ctx<'js>,
        importer: &str,
        specifier: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        if let Some(own) = ModuleLinks::own(importer, specifier) {
            return Ok(own);
        }
        let import = self.links.import(importer, specifier);
        Ok(match &import.target {
            Target::Module(id) if self.links.format(id) == Some(ModuleFormat::Esm) => id.clone(),
            Target::Node(name) => name.clone(),
            _ => linking::facade_name(import),
        })
    }
}

impl Loader for Linker {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js, Declared>> {
        if let Some(source) = name.strip_prefix(OWN).and_then(js::source) {
            let declared = node::declare_built_in(ctx, name, || source.to_string())?;
            declared.meta()?.set("native", bridge::native(ctx)?)?;
            Ok(declared)
        } else if let Some(import) = name.strip_prefix(FACADE) {
            let import = serde_json::from_str(import).map_err(|error| bridge::throw(ctx, error))?;
            Module::declare(ctx.clone(), name, facade(ctx, import)?)
        } else if let Some(source) =
            name.strip_prefix("node:").and_then(|_| node::module_source(name))
        {
            Module::declare(ctx.clone(), name, source)
        } else {
            self.declare(ctx, name)
        }
    }
}

/// Whether `id` and its transitive static imports pass `test`. `passed` caches the modules that have passed.
fn all_pass(
    links: &ModuleLinks,
    id: &str,
    passed: &mut BTreeSet<ModuleId>,
    test: impl Fn(&module::Module) -> bool,
) -> bool {
    let mut has_failed = false;
    let load = |id: &str| {
        if has_failed || passed.contains(id) {
            return None;
        }
        let module = links.config.modules.module(id).ok()?;
        has_failed = !test(&module);
        Some(module)
    };
    let graph = reached(id, load, static_imports);
    if !has_failed {
        passed.extend(graph.into_keys());
    }
    !has_failed
}

/// Whether linking `module` runs no code. A facade runs a CommonJS module to learn its export names.
fn links_quietly(links: &ModuleLinks, module: &module::Module) -> bool {
    let whole = module.imports.values().filter(|import| import.whole && import.line.is_some());
    let mut ids = whole.filter_map(|import| import.target.module_id());
    ids.all(|id| links.format(id).is_some_and(|format| format != ModuleFormat::CommonJs))
}

fn facade(ctx: &Ctx<'_>, mut import: Import) -> Result<String> {
    if import.whole {
        let names_of: Function = bridge::native(ctx)?.get("namesOf")?;
        import.names.extend(names_of.call::<_, Vec<String>>((json!(import.target).to_string(),))?);
    }
    Ok(linking::facade(&import))
}

fn locate(meta: &Object<'_>, file: &Path) -> Result<()> {
    meta.set("url", url::Url::from_file_path(file).ok().map(String::from))?;
    meta.set("filename", &*file.to_string_lossy())?;
    meta.set("dirname", &*file.parent().unwrap_or(file).to_string_lossy())
}
