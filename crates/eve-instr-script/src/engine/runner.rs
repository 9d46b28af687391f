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
    config::InstanceConfig,
    contract::{Engine, Instance, Job},
    facts::SessionFacts,
    failure::Failure,
    host::PendingJob,
    requests::Request,
    result_slot::{JobResult, Responder, ResultSlot},
};

/// Sends requests to one instance. Dropping the runner stops the instance.
pub(crate) struct Runner {
    instance: Box<dyn Instance>,
    is_poisoned: AtomicBool,
    pub(super) is_shared: bool,
}

impl Runner {
    pub(crate) fn start(engine: &dyn Engine, config: Arc<InstanceConfig>) -> Result<Self, Failure> {
        let instance = engine.start(config).map_err(Failure::cannot_start)?;
        Ok(Self { instance, is_poisoned: AtomicBool::new(false), is_shared: false })
    }

    pub(super) fn prepare(&self, modules: Vec<Arc<str>>) {
        self.instance.prepare(modules);
    }

    pub(crate) fn is_usable(&self) -> bool {
        !self.is_poisoned.load(Ordering::Relaxed) && self.instance.is_alive()
    }

    /// Sends `request` to the definition in `module`. Dropping the future stops the instance, since
    /// nothing else can stop the job. In a shared instance the job keeps running, and its result is
    /// dropped.
    pub(crate) async fn run<R: Request>(
        &self,
        module: Arc<str>,
        request: &R,
        context: Option<Context>,
    ) -> Result<R::Response, Failure> {
        let request =
            serde_json::to_string(request).map_err(|error| Failure::new(error.to_string()))?;
        let result_slot = Arc::new(ResultSlot::default());
        let pending =
            PendingJob::new(module.clone(), Responder::new(result_slot.clone()), context.clone());
        self.instance.submit(Job {
            module,
            request,
            facts: context.map(SessionFacts::new),
            pending,
        });
        let mut waiting = PendingResult { runner: self, result_slot: Some(result_slot) };
        let result = poll_fn(|task| waiting.poll(task)).await;
        if result.as_ref().is_err_and(|failure| failure.poisons_instance) {
            self.is_poisoned.store(true, Ordering::Relaxed);
        }
        serde_json::from_str(&result?)
            .map_err(|error| Failure::new(format!("gave a result that cannot be used: {error}")))
    }

    fn stop(&self) {
        self.is_poisoned.store(true, Ordering::Relaxed);
        self.instance.stop();
    }
}

/// A caller's wait for one job.
struct PendingResult<'a> {
    runner: &'a Runner,
    /// `None` once the result has arrived.
    result_slot: Option<Arc<ResultSlot>>,
}

impl PendingResult<'_> {
    fn poll(&mut self, task: &task::Context<'_>) -> Poll<JobResult> {
        let Some(result_slot) = &self.result_slot else { return Poll::Pending };
        let result = ready!(result_slot.poll(task));
        self.result_slot = None;
        Poll::Ready(result)
    }
}

impl Drop for PendingResult<'_> {
    fn drop(&mut self) {
        if self.result_slot.take().is_none() {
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
