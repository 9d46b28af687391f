//! Which engine runs modules, and with what options.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use eve_instr_model::EveRules;

use crate::{
    diagnostic::Diagnostic,
    engine::{Engine, EventSink, InstanceConfig, Limits, Pins, Pool, StandIn, StandIns},
    in_process::InMemoryBackend,
    module::EngineKind,
    modules::ModuleSource,
    node::Node,
    project::ProjectFiles,
    quickjs::QuickJs,
};

/// The options for running modules. Clones share one pool of the built-in engine's instances.
#[derive(Clone, Default)]
pub struct EngineOptions {
    /// The engine that overrides the project's own choice.
    pub engine: Option<EngineKind>,
    pub(crate) limits: Limits,
    reuses_instances: bool,
    pub(crate) stand_ins: StandIns,
    pins: Option<Pins>,
    /// Whether any code has asked the pins for a response.
    has_fetched: Arc<AtomicBool>,
    rules: EveRules,
    /// The documents of `inMemory()`, which outlast a deployment.
    pub(crate) in_process: InMemoryBackend,
    builtin_pool: Arc<OnceLock<Arc<Pool>>>,
}

impl EngineOptions {
    /// These options, for modules that are built or run under `rules`.
    #[must_use]
    pub fn following(&self, rules: EveRules) -> Self {
        Self { rules, ..self.clone() }
    }

    /// Sets the bounds on the agent's code.
    pub fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
        self.builtin_pool = Arc::default();
    }

    /// Sets whether a built-in instance goes to another session of its tenant after a turn.
    pub fn set_reuse(&mut self, reuses: bool) {
        self.reuses_instances = reuses;
        self.builtin_pool = Arc::default();
    }

    /// Fixes the clock, random values and the network, and starts with an empty `inMemory()`.
    pub fn set_pins(&mut self, pins: Pins) {
        self.has_fetched = Arc::default();
        let (has_fetched, answer) = (self.has_fetched.clone(), pins.fetch.clone());
        let pins = pins.fetch(move |request| {
            has_fetched.store(true, Relaxed);
            answer(request)
        });
        (self.pins, self.in_process) = (Some(pins), InMemoryBackend::default());
    }

    /// Whether [`Self::set_pins`] was called.
    pub fn is_pinned(&self) -> bool {
        self.pins.is_some()
    }

    /// Replaces the package or the file `module` with Rust functions.
    pub fn add_stand_in(&mut self, module: String, stand_in: StandIn) {
        Arc::make_mut(&mut self.stand_ins).insert(module, stand_in);
    }

    /// The options that can change a build's result, as text. Returns `None` once the pins allow live
    /// requests or have handled a `fetch`, since a key cannot capture network responses.
    pub fn cache_key(&self) -> Option<String> {
        let Self { engine, limits: Limits { memory_bytes, stack_bytes, .. }, stand_ins, .. } = self;
        let pins = match &self.pins {
            Some(pins) if pins.is_live || self.has_fetched.load(Relaxed) => return None,
            pins => pins.as_ref().map(|pins| (pins.seed, (pins.clock)())),
        };
        Some(format!("{engine:?} {memory_bytes} {stack_bytes} {stand_ins:?} {pins:?}"))
    }

    /// The time limits, as text. They belong in the cache key only of a build in which a module timed out.
    pub fn time_limits(&self) -> String {
        format!("{:?} {:?}", self.limits.module_deadline, self.limits.busy_time)
    }

    pub(crate) fn builtin_pool(&self) -> Arc<Pool> {
        let new = || Pool::new(Arc::new(QuickJs), &self.limits, self.reuses_instances);
        self.builtin_pool.get_or_init(new).clone()
    }

    pub(crate) fn config(
        &self,
        modules: Arc<dyn ModuleSource>,
        project: &dyn ProjectFiles,
        events: Arc<dyn EventSink>,
    ) -> Result<InstanceConfig, Diagnostic> {
        let mut environment = project.environment()?;
        if self.pins.is_some() {
            environment.set("TZ", "UTC");
            environment.set("LC_ALL", "en_US.UTF-8");
        }
        Ok(InstanceConfig {
            modules,
            root: project.root().into(),
            environment,
            events,
            stand_ins: self.stand_ins.clone(),
            limits: self.limits,
            observer: None,
            pins: self.pins.clone(),
            rules: self.rules,
            is_reused: self.reuses_instances,
        })
    }
}

/// The engine of this `kind`, or why it is not available.
pub(crate) fn find_engine(
    kind: EngineKind,
    project: &dyn ProjectFiles,
) -> Result<Arc<dyn Engine>, Diagnostic> {
    Ok(match kind {
        EngineKind::Node => Arc::new(Node::find(&project.environment()?)?),
        EngineKind::Builtin => Arc::new(QuickJs),
    })
}
