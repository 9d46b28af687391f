//! Gives an engine its modules.
//!
//! ES modules are linked by the engine itself. All else that can be imported (CommonJS, JSON, text,
//! eve's modules, stand-ins) is a value in `js/modules.js`, behind a small generated module that
//! exports exactly the names that are asked for. So linking does not fail over a name that is never
//! used.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use eve_instr_node_apis as node;
use rquickjs::{
    Ctx, Exception, Function, Module, Object, Result, Value,
    context::EvalOptions,
    loader::{ImportAttributes, Loader, Resolver},
    module::Declared,
};
use serde_json::json;

use super::bridge;
use crate::{
    engine::Setup,
    module::{Import, ModuleFormat, ModuleId, Target},
    modules::{Modules, Via, builtin, path_of},
    relative_path,
};

/// Starts the names of the modules in `js/`.
pub(super) const OWN: &str = "eve-instr:";
/// Starts the name of a generated module, and is followed by its [`Import`] as JSON.
const FACADE: &str = "eve-instr-facade:";
/// Starts a specifier with which the modules in `js/` import a definition.
const ENTRY: &str = "entry:";

#[derive(Clone)]
pub(super) struct Linker {
    modules: Arc<dyn Modules>,
    root: PathBuf,
    /// The modules that are known to import no top-level `await`.
    synchronous: BTreeSet<ModuleId>,
}

impl Linker {
    pub(super) fn new(setup: &Setup) -> Self {
        let (modules, root) = (setup.modules.clone(), setup.root.clone());
        Self { modules, root, synchronous: BTreeSet::new() }
    }

    /// Whether `id`, or a module that is evaluated before it, has a top-level `await`.
    fn awaits(&mut self, id: &str) -> bool {
        let (mut seen, mut waiting) = (BTreeSet::new(), vec![id.to_owned()]);
        while let Some(id) = waiting.pop() {
            if self.synchronous.contains(&id) || seen.contains(&id) {
                continue;
            }
            if let Ok(module) = self.modules.module(&id) {
                if module.awaits {
                    return true;
                }
                waiting.extend(module.static_imports().cloned());
            }
            seen.insert(id);
        }
        self.synchronous.extend(seen);
        false
    }

    fn import(&self, importer: &str, specifier: &str) -> Import {
        let listed = self.modules.compiled(importer);
        listed.and_then(|module| module.imports.get(specifier).cloned()).unwrap_or_else(|| Import {
            target: self.computed(importer, specifier, Via::Import),
            names: BTreeSet::new(),
            whole: true,
            honours_mark: false,
            line: None,
        })
    }

    fn computed(&self, importer: &str, specifier: &str, via: Via) -> Target {
        builtin(specifier).unwrap_or_else(|| self.modules.resolve(importer, specifier, via))
    }

    /// The functions that `js/modules.js` is built on.
    pub(super) fn define<'js>(&self, native: &Object<'js>) -> Result<()> {
        let linker = self.clone();
        bridge::define(native, "resolve", move |importer: String, name: String, esm: bool| {
            let target = if esm {
                linker.import(&importer, &name).target
            } else {
                let listed = linker.modules.compiled(&importer);
                listed
                    .and_then(|module| module.requires.get(&name).cloned())
                    .unwrap_or_else(|| linker.computed(&importer, &name, Via::Require))
            };
            json!(target).to_string()
        })?;
        let linker = self.clone();
        bridge::define(native, "open", move |ctx: Ctx<'js>, id: String| linker.open(&ctx, &id))?;
        let root = self.root.clone();
        bridge::define(native, "moduleAt", move |location: String| {
            let from_url = url::Url::parse(&location).ok().and_then(|url| url.to_file_path().ok());
            relative_path(&root, &from_url.unwrap_or_else(|| location.into()))
        })?;
        bridge::define(native, "nodeModule", |ctx: Ctx<'js>, name: String| {
            node::require_builtin(&ctx, &name)
        })
    }

    /// A module as a value. That of CommonJS is a function that has yet to run.
    fn open<'js>(&self, ctx: &Ctx<'js>, id: &str) -> Result<Object<'js>> {
        let module = self.modules.module(id).map_err(|why| Exception::throw_message(ctx, &why))?;
        let opened = Object::new(ctx.clone())?;
        opened.set("format", json!(module.format).as_str())?;
        locate(&opened, &path_of(&self.root, id))?;
        match module.format {
            ModuleFormat::Esm => opened.set("value", namespace(ctx, &format!("{ENTRY}{id}"))?)?,
            ModuleFormat::Json => opened.set("value", ctx.json_parse(&*module.code)?)?,
            ModuleFormat::Text => opened.set("value", &module.code)?,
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

    fn declare<'js>(&mut self, ctx: &Ctx<'js>, id: &str) -> Result<Module<'js, Declared>> {
        let module = self.modules.module(id).map_err(|why| Exception::throw_message(ctx, &why))?;
        let mut code = module.code.clone();
        if self.awaits(id) {
            // QuickJS leaves a module that only imports an `await` marked as pending for good, and
            // its next importer never runs. It clears the mark of one that has an `await` itself.
            code += "\n;if (false) await 0;";
        }
        let declared = Module::declare(ctx.clone(), id, code)?;
        if module.code.contains("import.meta") {
            let meta = declared.meta()?;
            locate(&meta, &path_of(&self.root, id))?;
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
        let is_ours = importer.starts_with(OWN) || importer.starts_with(FACADE);
        let import = match (specifier.strip_prefix("./"), specifier.strip_prefix(ENTRY)) {
            (Some(name), _) if is_ours => return Ok(format!("{OWN}{name}")),
            (_, Some(id)) if is_ours => Import {
                target: Target::Module(id.into()),
                names: ["default".into()].into(),
                whole: false,
                honours_mark: true,
                line: None,
            },
            _ => self.import(importer, specifier),
        };
        let is_esm = |id| self.modules.module(id).is_ok_and(|m| m.format == ModuleFormat::Esm);
        Ok(match &import.target {
            Target::Module(id) if is_esm(id) => id.clone(),
            Target::Node(name) => name.clone(),
            _ => format!("{FACADE}{}", json!(Import { line: None, ..import })),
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
        let own = crate::js::MODULES.iter().find(|(file, _)| name.strip_prefix(OWN) == Some(file));
        if let Some((_, source)) = own {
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
    let target = json!(import.target).to_string();
    if import.whole {
        let names_of: Function = bridge::native(ctx)?.get("namesOf")?;
        import.names.extend(names_of.call::<_, Vec<String>>((&target,))?);
    }
    let mut source = format!(
        "import {{ exportsOf }} from './modules.js'; const pick = exportsOf({target}, {});",
        import.honours_mark
    );
    for (index, name) in import.names.iter().map(|name| json!(name)).enumerate() {
        source += &format!("const _{index} = pick({name}); export {{ _{index} as {name} }};");
    }
    Ok(source)
}

/// Evaluates an ES module at once, and gives its exports.
pub(super) fn namespace<'js>(ctx: &Ctx<'js>, specifier: &str) -> Result<Object<'js>> {
    let source = format!("export * as all from {};", json!(specifier));
    let (module, evaluation) = Module::declare(ctx.clone(), OWN, source)?.eval()?;
    let waits = || {
        let id = specifier.trim_start_matches(ENTRY);
        Err(bridge::throw(ctx, format!("{id} has a top-level `await`, so `import` it")))
    };
    evaluation.result::<()>().unwrap_or_else(waits)?;
    module.get("all")
}

fn locate(meta: &Object<'_>, file: &Path) -> Result<()> {
    meta.set("url", url::Url::from_file_path(file).ok().map(String::from))?;
    meta.set("filename", &*file.to_string_lossy())?;
    meta.set("dirname", &*file.parent().unwrap_or(file).to_string_lossy())
}
