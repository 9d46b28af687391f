//! Gives a QuickJS context its globals and its `node:` modules.

use std::sync::Arc;

use rquickjs::function::Func;
use rquickjs::{Ctx, Function, Object, Symbol, Value};

use crate::{HostOptions, member_names, native, scripts};

/// The key, as given to `Symbol.for`, of the global through which `node:` modules are reached.
const BUILTIN_KEY: &str = "eve-instr.builtin";

/// Defines the globals. Call it once, on the only context of an `AsyncRuntime`, before any module.
pub fn install<'js>(ctx: &Ctx<'js>, options: HostOptions) -> rquickjs::Result<()> {
    let options = Arc::new(options);
    let load = move |ctx: Ctx<'js>, name: String| match native::bindings(&ctx, &name, &options)? {
        Some(bindings) => Ok(bindings.into_value()),
        None => scripts::compile(&ctx, &name).map(Function::into_value),
    };
    let module = Object::new(ctx.clone())?;
    scripts::compile(ctx, "install")?.call::<_, ()>((module.clone(),))?;
    module.get::<_, Function>("exports")?.call((Func::from(load), BUILTIN_KEY))
}

/// The ES module for `node:x` or bare `x`, or `None` if Node has no such module.
///
/// The module exports every name that Node's does. An unsupported export throws when it is used.
pub fn module_source(name: &str) -> Option<String> {
    let (name, exports) = member_names::module(name)?;
    let exports = exports.replace(' ', ", ");
    Some(format!(
        "const $ = globalThis[Symbol.for({BUILTIN_KEY:?})]({name:?});\n\
         export default $;\n\
         export const {{ {exports} }} = $;\n"
    ))
}

/// Returns the exports of `require(name)`, for a built-in module that [`module_source`] knows.
pub fn require_builtin<'js>(ctx: &Ctx<'js>, name: &str) -> rquickjs::Result<Value<'js>> {
    let key = Symbol::new_global(ctx.clone(), BUILTIN_KEY)?;
    ctx.globals().get::<_, Function>(key)?.call((name,))
}
