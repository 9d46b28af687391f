//! Configuring a [`Runtime`].

use std::{
    mem,
    num::NonZeroUsize,
    sync::Arc,
    time::{Duration, SystemTime},
};

use eve_instr_model::{Agent, BoxError, CallOptions, ModelSelection, TenantId, Timestamp};
use eve_instr_store::HistoryStore;
use parking_lot::RwLock;

use crate::{
    Fault, Model, Runtime, journal::Journal, model::ModelSource, rules::Deployment,
    runtime::SharedRuntime,
};

/// Builds a [`Runtime`].
#[derive(derive_more::Debug)]
#[must_use]
#[debug("RuntimeBuilder({agent:?})")]
pub struct RuntimeBuilder {
    agent: Agent,
    store: Arc<dyn HistoryStore>,
    options: RuntimeOptions,
}

pub(crate) struct RuntimeOptions {
    pub(crate) models: ModelSource,
    pub(crate) context_window: Option<u64>,
    pub(crate) call: CallOptions,
    pub(crate) restore_context: Option<bool>,
    pub(crate) result_budget: Option<u64>,
    pub(crate) on_fault: Option<Box<dyn Fn(Fault) + Send + Sync>>,
    pub(crate) resolver_timeout: Duration,
    pub(crate) tool_timeout: Duration,
    lock_timeout: Option<Duration>,
    pub(crate) max_steps: u32,
    live_sessions: NonZeroUsize,
    pub(crate) clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
}

impl RuntimeOptions {
    pub(crate) fn lock_timeout(&self) -> Duration {
        self.lock_timeout.unwrap_or(self.tool_timeout.saturating_add(Duration::from_secs(120)))
    }
}

impl Runtime {
    /// Starts to configure a runtime.
    pub fn builder(agent: Agent, store: Arc<dyn HistoryStore>) -> RuntimeBuilder {
        let options = RuntimeOptions {
            models: ModelSource::Unset,
            context_window: None,
            call: CallOptions::default(),
            restore_context: None,
            result_budget: None,
            on_fault: None,
            resolver_timeout: RuntimeBuilder::RESOLVER_TIMEOUT,
            tool_timeout: RuntimeBuilder::TOOL_TIMEOUT,
            lock_timeout: None,
            max_steps: RuntimeBuilder::MAX_STEPS,
            live_sessions: RuntimeBuilder::LIVE_SESSIONS,
            clock: Box::new(system_time),
        };
        RuntimeBuilder { agent, store, options }
    }
}

impl RuntimeBuilder {
    /// The default for [`resolver_timeout`](Self::resolver_timeout).
    pub const RESOLVER_TIMEOUT: Duration = Duration::from_secs(30);
    /// The default for [`tool_timeout`](Self::tool_timeout).
    pub const TOOL_TIMEOUT: Duration = Duration::from_secs(300);
    /// The default for [`max_steps`](Self::max_steps).
    pub const MAX_STEPS: u32 = 100;
    /// The default for [`live_sessions`](Self::live_sessions).
    pub const LIVE_SESSIONS: NonZeroUsize = NonZeroUsize::new(1024).expect("not zero");

    /// Sets the source of all models. `find` receives the tenant and the model that the agent asks for: its
    /// configured model, a model chosen dynamically for this call, or its summary model.
    ///
    /// `find` is called again for each turn, so an API key can be changed or revoked. Return shared clients,
    /// which reuse their connections. An error fails the turn, and no other model is tried.
    pub fn models<F, Fut, Found>(mut self, find: F) -> Self
    where
        F: FnOnce(Option<TenantId>, ModelSelection) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<Found, BoxError>> + Send + 'static,
        Found: Into<Model>,
    {
        self.options.models = ModelSource::Function(Arc::new(move |tenant, chosen| {
            let finding = find.clone()(tenant, chosen);
            Box::pin(async move { finding.await.map(Into::into) })
        }));
        self
    }

    /// Sets one model for every call and summary, whatever the tenant and the agent.
    ///
    /// Unlike with [`models`](Self::models), the agent's dynamic model never runs, and
    /// [`call_options`](Self::call_options) may have headers. Each of the two replaces the other.
    pub fn model(mut self, model: impl Into<Model>) -> Self {
        self.options.models = ModelSource::Fixed(model.into());
        self
    }

    /// Sets options for every model call. Those of the [`Model`] and of the turn override them.
    ///
    /// Headers among them go only to the runtime's [`model`](Self::model), and are refused without it.
    pub fn call_options(mut self, options: CallOptions) -> Self {
        self.options.call = options;
        self
    }

    /// Sets the context window in tokens. The default is the agent's, or else that of the model's
    /// family, or else 128,000.
    pub fn context_window(mut self, tokens: u64) -> Self {
        self.options.context_window = Some(tokens);
        self
    }

    /// Sets how many tokens of one tool result or skill the model is shown at once. The default is a
    /// quarter of the window or 25,000, whichever is less.
    pub fn result_budget(mut self, tokens: u64) -> Self {
        self.options.result_budget = Some(tokens);
        self
    }

    /// Sets the callback for each tool, approval policy, memory capture or summary that fails without failing
    /// its turn. It gets the whole chain of causes, which the model and the events do not. It must not block.
    pub fn on_fault(mut self, report: impl Fn(Fault) + Send + Sync + 'static) -> Self {
        self.options.on_fault = Some(Box::new(report));
        self
    }

    /// Short for [`on_fault`](Self::on_fault) with a callback that skips faults with no [`call`](Fault::call).
    /// Both set the same callback, so use only one.
    pub fn on_tool_fault(self, report: impl Fn(Fault) + Send + Sync + 'static) -> Self {
        self.on_fault(move |fault| {
            if fault.call().is_some() {
                report(fault);
            }
        })
    }

    /// Sets whether user-role instructions (static, session-start and current function text) are restored
    /// once, verbatim, after a clear or a compaction. Defaults to the agent's setting, normally off.
    pub fn restore_context(mut self, restore: bool) -> Self {
        self.options.restore_context = Some(restore);
        self
    }

    /// Sets how long a resolver or an approval policy may take. The default is 30 seconds.
    pub fn resolver_timeout(mut self, limit: Duration) -> Self {
        self.options.resolver_timeout = limit;
        self
    }

    /// Sets how long a tool may take. The default is 5 minutes.
    pub fn tool_timeout(mut self, limit: Duration) -> Self {
        self.options.tool_timeout = limit;
        self
    }

    /// Sets how long a sender waits for another process's turn while that turn commits nothing. The default
    /// is the tool timeout plus 2 minutes.
    pub fn lock_timeout(mut self, limit: Duration) -> Self {
        self.options.lock_timeout = Some(limit);
        self
    }

    /// Sets how many replies one turn may take. The default is 100.
    pub fn max_steps(mut self, limit: u32) -> Self {
        self.options.max_steps = limit;
        self
    }

    /// Sets how many sessions stay in memory between turns. The default is 1,024.
    pub fn live_sessions(mut self, limit: NonZeroUsize) -> Self {
        self.options.live_sessions = limit;
        self
    }

    /// Replaces the system clock as the source of `ctx.now` and of stored times.
    pub fn clock(mut self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        self.options.clock = Box::new(clock);
        self
    }

    /// Builds the runtime.
    pub fn build(self) -> Runtime {
        let Self { agent, store, mut options } = self;
        // Move the headers to the fixed model. They hold secrets, and must not reach a `with_model` model.
        if let RuntimeOptions { models: ModelSource::Fixed(model), call, .. } = &mut options {
            let own = &mut Arc::make_mut(&mut model.options).headers;
            *own = mem::take(own).over(&mem::take(&mut call.headers));
        }
        let deployment = RwLock::new(Arc::new(Deployment::new(agent)));
        let journal = Arc::new(Journal::new(store, options.live_sessions));
        let (queues, valid_schemas) = Default::default();
        let shared = SharedRuntime { deployment, journal, queues, valid_schemas, options };
        Runtime { shared: Arc::new(shared) }
    }
}

fn system_time() -> Timestamp {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Timestamp(i64::try_from(elapsed.as_millis()).unwrap_or(i64::MAX))
}
