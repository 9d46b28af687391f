//! Clients for model APIs, and the offline [`Echo`].
//!
//! A [`Route`] turns a model's id into a client. What that client sends is a pure function of its
//! profile and the prompt, [`request_body`], so a request can be shown or rebuilt without a key.
//!
//! ```
//! use eve_instr_model::Prompt;
//! use eve_instr_providers::{Route, RouteOptions, request_body};
//!
//! let no_keys = |_: &str| None;
//! let route = Route::choose("anthropic/claude-sonnet-4.5", &RouteOptions::default(), no_keys)?;
//! let body = request_body(route.profile(), &Prompt::default()).expect("a built-in client");
//! assert!(body.starts_with(br#"{"model":"claude-sonnet-4-5""#));
//! assert!(route.connect().is_err(), "sending needs a key");
//! # Ok::<(), eve_instr_providers::RouteError>(())
//! ```

mod echo;
mod encode;
mod facts;
#[cfg(feature = "http")]
mod http;
mod route;
mod wire;

pub use echo::Echo;
pub use encode::request_body;
pub use facts::{ModelFacts, stated_window};
pub use route::{Route, RouteError, RouteOptions};
