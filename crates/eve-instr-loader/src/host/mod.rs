//! The part of Node that agent modules can use: globals and `node:` modules.

mod dotenv;
mod environment;
mod observer;

use std::path::PathBuf;
use std::sync::Arc;

use rquickjs::{Ctx, Exception, Value};

pub(crate) use environment::{Environment, EnvironmentError};
pub(crate) use observer::Observer;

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

/// Defines the globals. Call it once, on the only context of an `AsyncRuntime`, before any module.
pub(crate) fn install(_ctx: &Ctx<'_>, _options: HostOptions) -> rquickjs::Result<()> {
    Ok(())
}

/// The ES module for `node:x` or bare `x`, or `None` if Node has no such module.
///
/// It exports every name that Node does. What is not provided fails when it is used.
pub(crate) fn module_source(_name: &str) -> Option<String> {
    None
}

/// What `require(name)` gives, for a name that [`module_source`] knows.
pub(crate) fn require_builtin<'js>(ctx: &Ctx<'js>, name: &str) -> rquickjs::Result<Value<'js>> {
    Err(Exception::throw_message(ctx, &format!("Node has no module `{name}`")))
}
