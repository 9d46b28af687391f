//! The settings of a route, apart from the model's id.

use std::{fmt, time::Duration};

/// The settings of a route, apart from the model's id. End a literal with `..Default::default()`.
#[derive(Clone)]
pub struct RouteOptions {
    /// A server to use in the provider's place, such as `http://localhost:8080/v1`.
    pub base_url: Option<String>,
    /// How hard the model should think: `none`, `minimal`, `low`, `medium`, `high`, `xhigh`, `max`
    /// or `provider-default`.
    pub reasoning: Option<String>,
    /// How often a call that failed for a transient reason is sent again. The default is 2.
    pub retries: usize,
    /// How long the server may add nothing to its reply; keep-alives do not count. The default is
    /// ten minutes, as some models think in silence.
    pub stall_timeout: Duration,
    /// How long a call may take, with all its retries. By default there is no limit.
    pub call_timeout: Option<Duration>,
}

impl Default for RouteOptions {
    fn default() -> Self {
        let stall_timeout = Duration::from_secs(600);
        Self { base_url: None, reasoning: None, retries: 2, stall_timeout, call_timeout: None }
    }
}

/// Leaves out the base URL, which may hold a password.
impl fmt::Debug for RouteOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("RouteOptions")
            .field("reasoning", &self.reasoning)
            .field("retries", &self.retries)
            .field("stall_timeout", &self.stall_timeout)
            .field("call_timeout", &self.call_timeout)
            .finish_non_exhaustive()
    }
}
