//! Configuring a [`Runtime`].

use std::{
    fmt,
    num::NonZeroUsize,
    sync::Arc,
    time::{Duration, SystemTime},
};

use eve_instr_model::{
    Agent, BoxError, CallOptions, ModelProfile, ModelSelection, TenantId, Timestamp,
};
use eve_instr_store::HistoryStore;

use crate::{
    LanguageModel, Runtime, ToolFault,
    models::{ModelChoice, ModelFinder, NamedBy},
};

/// Builds a [`Runtime`].
#[must_use]
pub struct RuntimeBuilder {
    pub(crate) agent: Agent,
    pub(crate) store: Arc<dyn HistoryStore>,
    pub(crate) model: ModelChoice,
    pub(crate) options: Options,
}

type TenantModel = dyn Fn(&TenantId) -> Option<Arc<dyn LanguageModel>> + Send + Sync;

pub(crate) struct Options {
    pub(crate) summarizer: Option<Arc<dyn LanguageModel>>,
    pub(crate) tenant_model: Option<Box<TenantModel>>,
    pub(crate) models: Option<ModelFinder>,
    pub(crate) call: CallOptions,
    pub(crate) restore_context: Option<bool>,
    pub(crate) result_budget: Option<u64>,
    pub(crate) on_tool_fault: Option<Box<dyn Fn(ToolFault) + Send + Sync>>,
    pub(crate) resolver_timeout: Duration,
    pub(crate) tool_timeout: Duration,
    pub(crate) lock_timeout: Duration,
    pub(crate) max_steps: u32,
    pub(crate) live_sessions: NonZeroUsize,
    pub(crate) clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
}

impl RuntimeBuilder {
    pub(crate) fn new(agent: Agent, store: Arc<dyn HistoryStore>) -> Self {
        let options = Options {
            summarizer: None,
            tenant_model: None,
            models: None,
            call: CallOptions::default(),
            restore_context: None,
            result_budget: None,
            on_tool_fault: None,
            resolver_timeout: Duration::from_secs(30),
            tool_timeout: Duration::from_secs(300),
            lock_timeout: Duration::from_secs(120),
            max_steps: 100,
            live_sessions: const { NonZeroUsize::new(1024).expect("not zero") },
            clock: Box::new(system_time),
        };
        let model = ModelChoice::of(&agent);
        Self { agent, store, model, options }
    }

    /// Sets the model that `send` calls. It overrules an agent's dynamic model, unless
    /// [`models`](Self::models) is set too.
    pub fn model(mut self, model: Arc<dyn LanguageModel>) -> Self {
        self.model.set_client(model, NamedBy::Runtime);
        self
    }

    /// Sets what gives a client for the model that an agent's dynamic model chose. An error fails
    /// the turn, so this is the place to refuse a model. The clients are kept, and used again.
    pub fn models(
        mut self,
        find: impl Fn(&ModelSelection) -> Result<Arc<dyn LanguageModel>, BoxError>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        self.options.models = Some(ModelFinder::new(move |selection| {
            let client = find(selection)?;
            Ok((Arc::new(client.profile().clone()), Some(client)))
        }));
        self
    }

    /// Like [`models`](Self::models) with no clients, which is all that stepping and previews need.
    pub fn model_profiles(
        mut self,
        find: impl Fn(&ModelSelection) -> Result<ModelProfile, BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.options.models =
            Some(ModelFinder::new(move |selection| Ok((Arc::new(find(selection)?), None))));
        self
    }

    /// Gives tenants models or keys of their own. `find` is asked by [`Runtime::tenant`], and `None`
    /// means the runtime's model. Have it hand out shared clients, which keep their connections.
    pub fn tenant_model(
        mut self,
        find: impl Fn(&TenantId) -> Option<Arc<dyn LanguageModel>> + Send + Sync + 'static,
    ) -> Self {
        self.options.tenant_model = Some(Box::new(find));
        self
    }

    /// Sets options for every model call. A turn's own lie over them.
    pub fn call_options(mut self, options: CallOptions) -> Self {
        self.options.call = options;
        self
    }

    /// Names the model without a client for it, which is all that stepping and previews need.
    pub fn model_profile(mut self, profile: ModelProfile) -> Self {
        (self.model.profile, self.model.client) = (Arc::new(profile), None);
        self.model.named_by = NamedBy::Runtime;
        self
    }

    /// Sets the context window in tokens. The default is the agent's, or else that of the model's
    /// family, or else 128,000.
    pub fn context_window(mut self, tokens: u64) -> Self {
        self.model.window = Some(tokens);
        self
    }

    /// Sets how many tokens of one tool result or skill the model is shown at once. The default is a
    /// quarter of the window or 25,000, whichever is less.
    pub fn result_budget(mut self, tokens: u64) -> Self {
        self.options.result_budget = Some(tokens);
        self
    }

    /// Sets what is told of each tool or approval policy that fails, with the whole chain of causes.
    /// The model and the events get the top message alone. It must not block.
    pub fn on_tool_fault(mut self, report: impl Fn(ToolFault) + Send + Sync + 'static) -> Self {
        self.options.on_tool_fault = Some(Box::new(report));
        self
    }

    /// Sets what answers summary calls. The default is the turn's model.
    pub fn summarizer(mut self, summarizer: Arc<dyn LanguageModel>) -> Self {
        self.options.summarizer = Some(summarizer);
        self
    }

    /// Brings a session's seeds, session entries and current function values back once, word for
    /// word, after a clear or a compaction. The default is the agent's setting, which is off.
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

    /// Sets how long a sender waits for another's turn on its session. The default is 2 minutes.
    pub fn lock_timeout(mut self, limit: Duration) -> Self {
        self.options.lock_timeout = limit;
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
        Runtime::new(self)
    }
}

fn system_time() -> Timestamp {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Timestamp(i64::try_from(elapsed.as_millis()).unwrap_or(i64::MAX))
}

impl fmt::Debug for RuntimeBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("RuntimeBuilder")
            .field("agent", &self.agent)
            .field("model", &self.model.profile.id)
            .finish_non_exhaustive()
    }
}
