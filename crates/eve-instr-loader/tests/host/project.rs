//! A scratch project, and engines to evaluate expressions in it.

use std::path::Path;
use std::sync::Arc;

use futures_executor::block_on;
use rquickjs::function::Func;
use rquickjs::{AsyncContext, AsyncRuntime, CatchResultExt, Ctx, Function, Promise};
use tempfile::TempDir;

use crate::host::{self, Environment, HostOptions, Observer};
use crate::server;

pub(crate) struct Project {
    folder: TempDir,
    pub(crate) observer: Option<Arc<dyn Observer>>,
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
        let options = HostOptions {
            environment: Environment::from_variables(self.root(), variables).unwrap(),
            project_root: self.root().to_owned(),
            observer: self.observer.clone(),
        };
        block_on(async {
            let context = AsyncContext::full(&AsyncRuntime::new().unwrap()).await.unwrap();
            context.with(|ctx| host::install(&ctx, options).catch(&ctx).unwrap()).await;
            context
        })
    }

    /// What `answer.js` makes of `expression` in a fresh engine.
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
    let require = |ctx: Ctx<'js>, name: String| host::require_builtin(&ctx, &name);
    answer.call((expression, Func::from(require)))
}
