//! The caller's side of an instance.

use std::{
    future::poll_fn,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{self, Poll, ready},
};

use eve_instr_model::Context;

use super::{
    contract::{Engine, Instance, Job},
    facts::Facts,
    failure::Failure,
    host::PendingJob,
    mailbox::{JobResult, Mailbox, Responder},
    requests::Request,
    setup::Setup,
};

/// Sends requests to one instance. Dropping the runner stops the instance.
pub(crate) struct Runner {
    instance: Box<dyn Instance>,
    is_spoiled: AtomicBool,
    /// Whether the instance serves many sessions.
    pub(super) is_shared: bool,
}

impl Runner {
    /// Starts an instance of `engine`.
    pub(crate) fn start(engine: &dyn Engine, setup: Arc<Setup>) -> Result<Self, Failure> {
        let instance = engine.start(setup).map_err(Failure::cannot_start)?;
        Ok(Self { instance, is_spoiled: AtomicBool::new(false), is_shared: false })
    }

    pub(super) fn prepare(&self, modules: Vec<Arc<str>>) {
        self.instance.prepare(modules);
    }

    /// Whether the instance can take further requests.
    pub(crate) fn is_fit(&self) -> bool {
        !self.is_spoiled.load(Ordering::Relaxed) && self.instance.is_alive()
    }

    /// Sends `request` to the definition in `module`. Dropping the future stops the instance, since
    /// nothing else can stop the job. In a shared instance the job keeps running, and its result is
    /// dropped.
    pub(crate) async fn run<R: Request>(
        &self,
        module: Arc<str>,
        request: &R,
        context: Option<Context>,
    ) -> Result<R::Answer, Failure> {
        let request =
            serde_json::to_string(request).map_err(|error| Failure::new(error.to_string()))?;
        let mailbox = Arc::new(Mailbox::default());
        let pending =
            PendingJob::new(module.clone(), Responder::new(mailbox.clone()), context.clone());
        self.instance.submit(Job { module, request, facts: context.map(Facts), pending });
        let mut waiting = Waiting { runner: self, mailbox: Some(mailbox) };
        let result = poll_fn(|task| waiting.poll(task)).await;
        if result.as_ref().is_err_and(|failure| failure.spoils_instance) {
            self.is_spoiled.store(true, Ordering::Relaxed);
        }
        serde_json::from_str(&result?)
            .map_err(|error| Failure::new(format!("gave a result that cannot be used: {error}")))
    }

    fn stop(&self) {
        self.is_spoiled.store(true, Ordering::Relaxed);
        self.instance.stop();
    }
}

/// A caller's wait for one job.
struct Waiting<'a> {
    runner: &'a Runner,
    /// `None` once the result has arrived.
    mailbox: Option<Arc<Mailbox>>,
}

impl Waiting<'_> {
    fn poll(&mut self, task: &task::Context<'_>) -> Poll<JobResult> {
        let Some(mailbox) = &self.mailbox else { return Poll::Pending };
        let result = ready!(mailbox.poll(task));
        self.mailbox = None;
        Poll::Ready(result)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if self.mailbox.take().is_none() {
            return;
        }
        if self.runner.is_shared {
            self.runner.instance.forget_abandoned();
        } else {
            self.runner.stop();
        }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.stop();
    }
}
