#![doc = include_str!("../README.md")]
#![cfg_attr(not(feature = "http"), allow(dead_code, reason = "only a client reads replies"))]

#[cfg(feature = "http")]
mod client;
mod echo;
mod facts;
mod protocol;
mod protocols;
mod provider;
mod reply;
mod request;
mod route;
mod route_error;
mod route_options;
mod scripted;
mod wire;

pub use echo::Echo;
pub use facts::ModelFacts;
pub use protocols::{left_out_thinking, request_body};
pub use route::Route;
pub use route_error::RouteError;
pub use route_options::RouteOptions;
pub use scripted::Scripted;
