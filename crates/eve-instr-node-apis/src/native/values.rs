//! The kinds of value that cross between the scripts and Rust.

use std::fmt::Display;

use rquickjs::function::This;
use rquickjs::{Ctx, Exception, FromJs, Function, IntoJs, Object, Result, TypedArray, Value};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::unsafe_calls::copy_of;

/// A string in which each lone surrogate has become U+FFFD, as when Node encodes it.
pub(super) struct LossyString(pub(super) String);

impl<'js> FromJs<'js> for LossyString {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        let string = rquickjs::String::from_js(ctx, value)?;
        let repaired = |_| {
            let prototype: Object = ctx.globals().get::<_, Object>("String")?.get("prototype")?;
            prototype.get::<_, Function>("toWellFormed")?.call((This(string.clone()),))
        };
        string.to_string().or_else(repaired).map(Self)
    }
}

/// A copy of a `Uint8Array`.
pub(super) struct Bytes(pub(super) Vec<u8>);

impl<'js> FromJs<'js> for Bytes {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        let bytes = copy_of(&TypedArray::from_js(ctx, value)?);
        bytes.map(Self).ok_or_else(|| Exception::throw_type(ctx, "the ArrayBuffer is detached"))
    }
}

impl<'js> IntoJs<'js> for Bytes {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        // A copy counts towards the runtime's memory limit; an adopted `Vec` would not.
        TypedArray::<u8>::new_copy(ctx.clone(), self.0).map(TypedArray::into_value)
    }
}

/// Plain data, carried as JSON.
pub(super) struct Json<T>(pub(super) T);

impl<'js, T: DeserializeOwned> FromJs<'js> for Json<T> {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        let json = ctx.json_stringify(value)?.map(|json| json.to_string()).transpose()?;
        serde_json::from_str(json.as_deref().unwrap_or("null")).map(Self).or_throw(ctx)
    }
}

impl<'js, T: Serialize> IntoJs<'js> for Json<T> {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        ctx.json_parse(serde_json::to_vec(&self.0).or_throw(ctx)?)
    }
}

/// An `Error` with one of Node's `code`s.
pub(super) struct NodeError {
    pub(super) code: &'static str,
    pub(super) message: String,
}

/// A result whose `Err` is thrown as a JavaScript exception.
pub(super) struct NodeResult<T>(pub(super) std::result::Result<T, NodeError>);

impl<'js, T: IntoJs<'js>> IntoJs<'js> for NodeResult<T> {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        match self.0 {
            Ok(value) => value.into_js(ctx),
            Err(NodeError { code, message }) => {
                let error = Exception::from_message(ctx.clone(), &message)?;
                error.set("code", code)?;
                Err(error.throw())
            }
        }
    }
}

/// Turns a Rust error into a JavaScript exception with the same message.
pub(super) trait OrThrow<T> {
    fn or_throw(self, ctx: &Ctx<'_>) -> Result<T>;
}

impl<T, E: Display> OrThrow<T> for std::result::Result<T, E> {
    fn or_throw(self, ctx: &Ctx<'_>) -> Result<T> {
        self.map_err(|error| Exception::throw_message(ctx, &error.to_string()))
    }
}
