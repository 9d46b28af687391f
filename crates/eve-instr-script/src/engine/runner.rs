//! The caller's side of an instance.

use std::{
    fmt,
    future::poll_fn,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use eve_instr_model::Context;

use super::{
    contract::{Engine, Instance, Job},
    facts::Facts,
    failure::Failure,
    host::PendingJob,
    mailbox::{Mailbox, Responder},
    requests::Request,
    setup::Setup,
};

/// Sends requests to one instance, which stops when this is dropped.
pub struct Runner {
    instance: Box<dyn Instance>,
    is_spoiled: AtomicBool,
}

impl Runner {
    /// Starts an instance of `engine`.
    pub fn start(engine: &dyn Engine, setup: Arc<Setup>) -> Result<Self, Failure> {
        let instance = engine.start(setup).map_err(Failure::cannot_start)?;
        Ok(Self { instance, is_spoiled: AtomicBool::new(false) })
    }

    /// Whether further requests should come here.
    pub fn is_fit(&self) -> bool {
        !self.is_spoiled.load(Ordering::Relaxed) && self.instance.is_alive()
    }

    /// Puts `request` to the definition in `module`. Dropping the future stops the instance, since
    /// nothing else can stop the job.
    pub async fn run<R: Request>(
        &self,
        module: Arc<str>,
        request: &R,
        context: Option<Context>,
    ) -> Result<R::Answer, Failure> {
        struct StopOnDrop<'a>(Option<&'a Runner>);
        impl Drop for StopOnDrop<'_> {
            fn drop(&mut self) {
                if let Some(runner) = self.0 {
                    runner.stop();
                }
            }
        }

        let request =
            serde_json::to_string(request).map_err(|error| Failure::new(error.to_string()))?;
        let mailbox = Arc::new(Mailbox::default());
        let pending =
            PendingJob::new(module.clone(), Responder::new(mailbox.clone()), context.clone());
        self.instance.submit(Job { module, request, facts: context.map(Facts), pending });
        let mut guard = StopOnDrop(Some(self));
        let result = poll_fn(|task| mailbox.poll(task)).await;
        guard.0 = None;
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

impl Drop for Runner {
    fn drop(&mut self) {
        self.stop();
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Runner").field("is_fit", &self.is_fit()).finish()
    }
}
