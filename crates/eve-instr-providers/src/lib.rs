#![doc = include_str!("../README.md")]
#![cfg_attr(not(feature = "http"), allow(dead_code, reason = "only a client reads replies"))]

#[cfg(feature = "http")]
mod client;
mod dialect;
mod echo;
mod facts;
#[cfg(feature = "prices")]
mod prices;
mod protocol;
mod protocols;
mod provider;
mod reply;
mod request;
mod route;
mod scripted;

pub use echo::Echo;
pub use facts::{ModelFacts, reasoning_of};
#[cfg(feature = "prices")]
pub use prices::{Prices, PricesError, Rates};
pub use protocols::{left_out_thinking, request_body};
pub use provider::{provider_and_name, sdk_provider};
pub use request::options::without_reply_limit;
pub use route::{Route, RouteError, RouteOptions};
pub use scripted::Scripted;
