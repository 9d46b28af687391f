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
    module::{self, EngineKind, Import, ModuleFormat, ModuleId, Target},
    modules::{reached, static_imports},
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
        let modules = &self.links.config.modules;
        let load = |id: &str| (!self.synchronous.contains(id)).then(|| modules.module(id).ok())?;
        let graph = reached(id, load, static_imports);
        let awaits = graph.values().any(|module| module.awaits);
        if !awaits {
            self.synchronous.extend(graph.into_keys());
        }
        awaits
    }

    /// The ES modules that linking `id` loads, apart from the `known` ones. Gives `None` if one of
    /// them fails `is_usable`, or if linking would run any code.
    fn quiet_graph(
        &self,
        id: &str,
        known: &BTreeSet<ModuleId>,
        is_usable: impl Fn(&module::Module) -> bool,
    ) -> Option<BTreeSet<ModuleId>> {
        let (mut seen, mut waiting) = (BTreeSet::new(), vec![(id.to_owned(), false)]);
        while let Some((id, is_wanted_whole)) = waiting.pop() {
            if known.contains(&id) || seen.contains(&id) {
                continue;
            }
            let module = self.links.config.modules.compiled(&id)?;
            match module.format {
                ModuleFormat::Esm if !is_usable(&module) => return None,
                ModuleFormat::Esm => seen.insert(id),
                // The facade runs a CommonJS module to learn its export names.
                ModuleFormat::CommonJs if is_wanted_whole => return None,
                _ => continue,
            };
            for import in module.imports.values().filter(|import| import.line.is_some()) {
                if let Target::Module(id) = &import.target {
                    waiting.push((id.clone(), import.whole));
                }
            }
        }
        Some(seen)
    }

    /// Whether `id` and all of its imports have bytecode. Only then is it certain that no code sees
    /// a half-read module.
    fn is_readable(&mut self, id: &str) -> bool {
        let graph = self.quiet_graph(id, &self.readable, |it| it.bytecode.0.get().is_some());
        graph.map(|graph| self.readable.extend(graph)).is_some()
    }

    /// Compiles the definition `id` with its imports, unless that would run any code.
    pub(super) fn prepare(&self, ctx: &Ctx<'_>, id: &str) -> Result<()> {
        if self.quiet_graph(id, &BTreeSet::new(), |_| true).is_some() {
            Module::declare(
                ctx.clone(),
                OWN,
                format!("import {};", json!(format!("{ENTRY}{id}"))),
            )?;
        }
        Ok(())
    }

    /// The functions that `js/modules.js` is built on.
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

    /// A module's exports. For CommonJS, the value is the module's function, which has not run yet.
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
