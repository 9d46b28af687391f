//! A scratch project, and engines to evaluate expressions in it.

use std::path::Path;
use std::sync::Arc;

use futures_executor::block_on;
use rquickjs::function::Func;
use rquickjs::{AsyncContext, AsyncRuntime, CatchResultExt, Ctx, Function, Promise};
use tempfile::TempDir;

use crate::server;
use eve_instr_node_apis::{self as node, ConsoleSink, Environment, HostOptions, ReadObserver};

struct Discard;

impl ConsoleSink for Discard {
    fn print(&self, _: &str) {}
    fn refused(&self, _: &str, _: &str, _: bool) {}
}

pub(crate) struct Project {
    folder: TempDir,
    pub(crate) observer: Option<Arc<ReadObserver>>,
}

impl Project {
    pub(crate) fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), observer: None }
    }

    pub(crate) fn root(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.root().join(name), content).unwrap();
    }

    /// A fresh engine. It is driven by a plain executor, to show that it needs no tokio runtime.
    pub(crate) fn engine(&self) -> AsyncContext {
        let variables = [("SERVER".to_owned(), server::address().to_owned())];
        let env_file = std::fs::read_to_string(self.root().join(".env")).ok();
        let environment = Environment::new(env_file.as_slice(), variables);
        let options = HostOptions {
            environment,
            project_root: self.root().into(),
            output: Arc::new(Discard),
            read_bytes: eve_instr_node_apis::READ_BYTES,
            observer: self.observer.clone(),
        };
        block_on(async {
            let context = AsyncContext::full(&AsyncRuntime::new().unwrap()).await.unwrap();
            context.with(|ctx| node::install(&ctx, options).catch(&ctx).unwrap()).await;
            context
        })
    }

    /// Evaluates `expression` in a fresh engine, and returns the result as `answer.js` formats it.
    pub(crate) fn answer(&self, expression: &str) -> String {
        block_on(self.engine().async_with(async |ctx| {
            let promise = start(&ctx, expression).catch(&ctx).unwrap();
            promise.into_future().await.catch(&ctx).unwrap()
        }))
        .unwrap()
    }

    /// The message of the error that `statements` throw.
    pub(crate) fn error(&self, statements: &str) -> String {
        let caught = format!("try {{ {statements} }} catch (error) {{ return error.message }}");
        serde_json::from_str(&self.answer(&caught)).unwrap()
    }
}

fn start<'js>(ctx: &Ctx<'js>, expression: &str) -> rquickjs::Result<Promise<'js>> {
    let script = include_str!("answer.js");
    let answer: Function = ctx.eval(format!("const module = {{}}; {script}; module.exports"))?;
    let require = |ctx: Ctx<'js>, name: String| node::require_builtin(&ctx, &name);
    answer.call((expression, Func::from(require)))
}
