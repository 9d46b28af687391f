//! Configuring a [`Runtime`].

use std::{
    num::NonZeroUsize,
    sync::Arc,
    time::{Duration, SystemTime},
};

use eve_instr_model::{Agent, ModelProfile, Timestamp};
use eve_instr_store::HistoryStore;

use crate::{LanguageModel, Runtime};

/// Builds a [`Runtime`].
#[must_use]
pub struct RuntimeBuilder {
    pub(crate) agent: Agent,
    pub(crate) store: Arc<dyn HistoryStore>,
    pub(crate) model: ModelChoice,
    pub(crate) options: Options,
}

/// The model of a turn.
#[derive(Clone)]
pub(crate) struct ModelChoice {
    pub(crate) profile: Arc<ModelProfile>,
    pub(crate) client: Option<Arc<dyn LanguageModel>>,
    pub(crate) window: Option<u64>,
}

impl ModelChoice {
    pub(crate) fn set_client(&mut self, client: Arc<dyn LanguageModel>) {
        self.profile = Arc::new(client.profile().clone());
        self.client = Some(client);
    }
}

pub(crate) struct Options {
    pub(crate) summarizer: Option<Arc<dyn LanguageModel>>,
    pub(crate) restore_context: bool,
    pub(crate) resolver_timeout: Duration,
    pub(crate) tool_timeout: Duration,
    pub(crate) lock_timeout: Duration,
    pub(crate) max_steps: u32,
    pub(crate) live_sessions: NonZeroUsize,
    pub(crate) clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
}

impl RuntimeBuilder {
    pub(crate) fn new(agent: Agent, store: Arc<dyn HistoryStore>) -> Self {
        let profile = ModelProfile::new(agent.settings().model.as_deref().unwrap_or("unnamed"));
        let options = Options {
            summarizer: None,
            restore_context: false,
            resolver_timeout: Duration::from_secs(30),
            tool_timeout: Duration::from_secs(300),
            lock_timeout: Duration::from_secs(120),
            max_steps: 100,
            live_sessions: const { NonZeroUsize::new(1024).expect("not zero") },
            clock: Box::new(system_time),
        };
        let model = ModelChoice { profile: Arc::new(profile), client: None, window: None };
        Self { agent, store, model, options }
    }

    /// Sets the model that `send` calls.
    pub fn model(mut self, model: Arc<dyn LanguageModel>) -> Self {
        self.model.set_client(model);
        self
    }

    /// Names the model without a client for it, which is all that stepping and previews need.
    pub fn model_profile(mut self, profile: ModelProfile) -> Self {
        (self.model.profile, self.model.client) = (Arc::new(profile), None);
        self
    }

    /// Sets the context window in tokens. The default is the agent's, or else 128,000.
    pub fn context_window(mut self, tokens: u64) -> Self {
        self.model.window = Some(tokens);
        self
    }

    /// Sets what answers summary calls. The default is the turn's model.
    pub fn summarizer(mut self, summarizer: Arc<dyn LanguageModel>) -> Self {
        self.options.summarizer = Some(summarizer);
        self
    }

    /// Brings a session's seeds, session entries and current function values back once, word for
    /// word, after a clear or a compaction. It is off by default.
    pub fn restore_context(mut self, restore: bool) -> Self {
        self.options.restore_context = restore;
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
