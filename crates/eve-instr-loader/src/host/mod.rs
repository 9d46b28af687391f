//! The part of Node that agent modules can use: globals and `node:` modules.
//!
//! The APIs are scripts in `js/` over the Rust functions in `native/`. A runtime pays only for
//! what it touches: each global is a getter that compiles its script on first use. Nothing here
//! knows of agents or of how the project's own modules are found.

mod dotenv;
mod environment;
mod native;
mod observer;
mod scripts;
mod surface;
mod unchecked;

use std::path::PathBuf;
use std::sync::Arc;

use rquickjs::function::Func;
use rquickjs::{Ctx, Function, Object, Symbol, Value};

pub(crate) use environment::{Environment, EnvironmentError};
pub(crate) use observer::Observer;
pub(crate) use unchecked::declare_built_in;

/// What one JavaScript runtime sees of the world.
#[derive(Clone)]
pub(crate) struct HostOptions {
    /// What `process.env` starts with.
    pub(crate) environment: Environment,
    /// An absolute path: `process.cwd()`, and the base of relative file paths.
    pub(crate) project_root: PathBuf,
    /// Told of each outside read. Present during a build.
    pub(crate) observer: Option<Arc<dyn Observer>>,
}

impl HostOptions {
    fn observe(&self, tell: impl FnOnce(&dyn Observer)) {
        if let Some(observer) = &self.observer {
            tell(observer.as_ref());
        }
    }
}

/// The key, as given to `Symbol.for`, of the global through which `node:` modules are reached.
const BUILTIN_KEY: &str = "eve-instr.builtin";

/// Defines the globals. Call it once, on the only context of an `AsyncRuntime`, before any module.
pub(crate) fn install<'js>(ctx: &Ctx<'js>, options: HostOptions) -> rquickjs::Result<()> {
    let observed = options.observer.is_some();
    let options = Arc::new(options);
    let load = move |ctx: Ctx<'js>, name: String| match native::bindings(&ctx, &name, &options)? {
        Some(bindings) => Ok(bindings.into_value()),
        None => scripts::compile(&ctx, &name).map(Function::into_value),
    };
    let module = Object::new(ctx.clone())?;
    scripts::compile(ctx, "install")?.call::<_, ()>((module.clone(),))?;
    module.get::<_, Function>("exports")?.call((Func::from(load), BUILTIN_KEY, observed))
}

/// The ES module for `node:x` or bare `x`, or `None` if Node has no such module.
///
/// It exports every name that Node does. What is not provided fails when it is used.
pub(crate) fn module_source(name: &str) -> Option<String> {
    let (name, exports) = surface::module(name)?;
    let exports = exports.replace(' ', ", ");
    Some(format!(
        "const $ = globalThis[Symbol.for({BUILTIN_KEY:?})]({name:?});\n\
         export default $;\n\
         export const {{ {exports} }} = $;\n"
    ))
}

/// What `require(name)` gives, for a name that [`module_source`] knows.
pub(crate) fn require_builtin<'js>(ctx: &Ctx<'js>, name: &str) -> rquickjs::Result<Value<'js>> {
    let key = Symbol::new_global(ctx.clone(), BUILTIN_KEY)?;
    ctx.globals().get::<_, Function>(key)?.call((name,))
}
