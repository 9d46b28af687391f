//! Passes messages between `js/` and an [`EngineHost`]. `js/native.d.ts` declares the other side.

use std::{fmt::Display, sync::Arc};

use rquickjs::{
    Ctx, Exception, Function, Module, Object, Promise, Result, Value, function::IntoJsFunc,
};
use serde::{
    Deserialize,
    de::{IntoDeserializer, value},
};
use serde_json::json;

use crate::{
    engine::{EngineHost, Failure, Limits, SessionFact, SessionFacts},
    linking::{ENTRY, OWN},
};

/// The hidden global that holds the `native` object, where Rust can find it again.
const NATIVE: &str = "__eveInstr";
/// How many messages are copied into the engine at once.
const PAGE: usize = 8;

/// Makes the object that the modules in `js/` know as `import.meta.native`.
pub(super) fn install<'js>(
    ctx: &Ctx<'js>,
    shared: &Arc<EngineHost>,
    limits: Limits,
) -> Result<Object<'js>> {
    let native = Object::new(ctx.clone())?;
    ctx.globals().prop(NATIVE, native.clone())?;

    let host = shared.clone();
    define(&native, "succeed", move |id: u32, result: String| host.finish(id, Ok(result)))?;
    let host = shared.clone();
    define(&native, "fail", move |id: u32, json: String| {
        host.finish(id, Err(Failure::reported(&json).with_limit_named(&limits)));
    })?;
    let host = shared.clone();
    define(&native, "ask", move |ctx: Ctx<'js>, json: String| {
        let query = serde_json::from_str(&json).map_err(|error| throw(&ctx, error))?;
        host.answer(query).map_err(|error| throw(&ctx, error))
    })?;
    let host = shared.clone();
    define(&native, "wait", move |ctx: Ctx<'js>, json: String| {
        let wait = serde_json::from_str(&json).map_err(|error| throw(&ctx, error))?;
        let (answer, owner) = (host.clone().wait(wait), ctx.clone());
        Promise::wrap_future(
            &ctx,
            async move { answer.await.map_err(|error| throw(&owner, error)) },
        )
    })?;
    Ok(native)
}

/// The function through which JavaScript reads a field of the session data by name.
pub(super) fn fact_reader<'js>(ctx: &Ctx<'js>, facts: SessionFacts) -> Result<Function<'js>> {
    Function::new(ctx.clone(), move |ctx: Ctx<'js>, name: String| {
        let fact = SessionFact::deserialize(name.into_deserializer());
        let fact = fact.map_err(|error: value::Error| throw(&ctx, error))?;
        if matches!(fact, SessionFact::Messages) && facts.message_count() > PAGE {
            return paged_messages(&ctx, facts.clone());
        }
        ctx.json_parse(facts.encode(fact).map_err(|error| throw(&ctx, error))?)
    })
}

/// The messages as an array that fetches each page when it is first read.
fn paged_messages<'js>(ctx: &Ctx<'js>, facts: SessionFacts) -> Result<Value<'js>> {
    let (native, count) = (native(ctx)?, facts.message_count());
    if !native.contains_key("paged")? {
        namespace(ctx, "./paged.js")?;
    }
    let read = Function::new(ctx.clone(), move |ctx: Ctx<'js>, start: usize, end: usize| {
        ctx.json_parse(facts.messages(start..end).map_err(|error| throw(&ctx, error))?)
    })?;
    native.get::<_, Function>("paged")?.call((count, PAGE, read))
}

/// Evaluates an ES module synchronously, and returns its exports.
pub(super) fn namespace<'js>(ctx: &Ctx<'js>, specifier: &str) -> Result<Object<'js>> {
    let source = format!("export * as all from {};", json!(specifier));
    let (module, evaluation) = Module::declare(ctx.clone(), OWN, source)?.eval()?;
    let waits = || {
        let id = specifier.trim_start_matches(ENTRY);
        Err(throw(ctx, format!("{id} has a top-level `await`, so `import` it")))
    };
    evaluation.result::<()>().unwrap_or_else(waits)?;
    module.get("all")
}

pub(super) fn native<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    ctx.globals().get(NATIVE)
}

pub(super) fn define<'js, Parameters>(
    native: &Object<'js>,
    name: &str,
    function: impl IntoJsFunc<'js, Parameters> + 'js,
) -> Result<()> {
    native.set(name, Function::new(native.ctx().clone(), function)?)
}

pub(super) fn throw(ctx: &Ctx<'_>, error: impl Display) -> rquickjs::Error {
    Exception::throw_message(ctx, &error.to_string())
}
