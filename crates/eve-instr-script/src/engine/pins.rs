//! A fixed clock, random seed and network, so that an agent's code gives the same result on each
//! run.
//!
//! `js/pins.js` installs them in an instance.

use std::sync::Arc;

use serde::Deserialize;

use crate::fetch_response::FetchResponse;

type FetchStandIn = dyn Fn(&FetchRequest) -> Option<FetchResponse> + Send + Sync;

/// The clock, the random values and the network that an agent's code sees in a test.
///
/// ```
/// # use eve_instr_script::{FetchResponse, Pins};
/// let pins = Pins::new(7, || 1_767_225_600_000).fetch(|request| {
///     request.url.ends_with("/plan").then(|| FetchResponse::new(200, "gold"))
/// });
/// ```
#[derive(derive_more::Debug, Clone)]
#[debug("Pins {{ is_live: {is_live}, .. }}")]
#[must_use]
pub struct Pins {
    pub(crate) seed: u32,
    pub(crate) clock: Arc<dyn Fn() -> u64 + Send + Sync>,
    pub(crate) fetch: Arc<FetchStandIn>,
    pub(crate) is_live: bool,
}

impl Pins {
    /// `Math.random` and `crypto` follow `seed`, and `clock` gives the milliseconds since 1970.
    /// Local time is UTC, and the default locale is `en-US`.
    /// Every `fetch` is refused, and on Node so are sockets and child processes.
    pub fn new(seed: u32, clock: impl Fn() -> u64 + Send + Sync + 'static) -> Self {
        Self { seed, clock: Arc::new(clock), fetch: Arc::new(|_| None), is_live: false }
    }

    /// Sets the function that answers each `fetch`. It returns `None` for a request that is not
    /// pinned.
    pub fn fetch(
        self,
        answer: impl Fn(&FetchRequest) -> Option<FetchResponse> + Send + Sync + 'static,
    ) -> Self {
        Self { fetch: Arc::new(answer), ..self }
    }

    /// Whether requests that are not pinned reach the real network. By default they are refused.
    pub fn live(self, is_live: bool) -> Self {
        Self { is_live, ..self }
    }
}

/// A request that an agent's code makes.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct FetchRequest {
    /// The HTTP method, such as `GET`.
    pub method: String,
    /// The whole URL.
    pub url: String,
    /// The body as text, or empty if there is none.
    pub body: String,
}
