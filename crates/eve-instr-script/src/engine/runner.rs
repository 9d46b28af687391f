//! The handle through which a caller sends requests to an engine instance.

use std::{
    future::poll_fn,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use eve_instr_model::Context;
use scopeguard::ScopeGuard;

use super::{
    config::InstanceConfig,
    contract::{Engine, Instance},
    failure::Failure,
    host::Job,
    requests::Request,
    result_slot::{JobResponder, ResultSlot},
};

/// Sends requests to one instance. Dropping the handle stops the instance.
pub(crate) struct InstanceRunner {
    pub(super) instance: Box<dyn Instance>,
    config: Arc<InstanceConfig>,
    is_poisoned: AtomicBool,
    pub(super) is_shared: bool,
}

impl InstanceRunner {
    pub(crate) fn start(engine: &dyn Engine, config: Arc<InstanceConfig>) -> Result<Self, Failure> {
        let instance = engine.start(config.clone()).map_err(Failure::cannot_start)?;
        Ok(Self { instance, config, is_poisoned: AtomicBool::new(false), is_shared: false })
    }

    pub(crate) fn is_usable(&self) -> bool {
        !self.is_poisoned.load(Ordering::Relaxed) && self.instance.is_alive()
    }

    /// Whether the instance is usable, and was started from `config`.
    pub(super) fn serves(&self, config: &Arc<InstanceConfig>) -> bool {
        Arc::ptr_eq(&self.config, config) && self.is_usable()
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
        // Declared before `slot`, so that `slot` is dropped first and `abandon` sees the job as abandoned.
        let on_abandon = scopeguard::guard(self, Self::abandon);
        let slot = Arc::new(ResultSlot::default());
        self.instance.submit(Job::new(module, JobResponder::new(slot.clone()), context), request);
        let result = poll_fn(|task| slot.poll(task)).await;
        ScopeGuard::into_inner(on_abandon);
        if result.as_ref().is_err_and(|failure| failure.poisons_instance) {
            self.is_poisoned.store(true, Ordering::Relaxed);
        }
        serde_json::from_str(&result?)
            .map_err(|error| Failure::new(format!("gave a result that cannot be used: {error}")))
    }

    fn abandon(&self) {
        if self.is_shared {
            self.instance.forget_abandoned();
        } else {
            self.is_poisoned.store(true, Ordering::Relaxed);
            self.instance.stop();
        }
    }
}

impl Drop for InstanceRunner {
    fn drop(&mut self) {
        self.instance.stop();
    }
}
