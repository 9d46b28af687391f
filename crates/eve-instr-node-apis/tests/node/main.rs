//! Tests of the Node APIs, on a bare engine.

#![allow(clippy::unwrap_used, reason = "test helpers fail by panicking")]

mod environment;
mod fetch;
mod lifetime;
mod observer;
mod project;
mod recorded;
mod refusals;
mod server;
