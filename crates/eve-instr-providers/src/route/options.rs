//! The settings of a route, apart from the model's id.

use std::time::Duration;

/// The settings of a route, apart from the model's id. End a literal with `..Default::default()`.
#[derive(derive_more::Debug, Clone)]
pub struct RouteOptions {
    /// A server to use in the provider's place, such as `http://localhost:8080/v1`. It may hold a
    /// password, so `Debug` leaves it out.
    #[debug(skip)]
    pub base_url: Option<String>,
    /// How hard the model should think: `none`, `minimal`, `low`, `medium`, `high`, `xhigh`, `max`
    /// or `provider-default`.
    pub reasoning: Option<String>,
    /// How many times a call is retried after a transient failure. The default is 2.
    pub retries: usize,
    /// How long a reply may make no progress before it times out. Keep-alives are not progress. The
    /// default is ten minutes, as some models send nothing while they think.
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
