//! Tests of the Node APIs, on a bare engine.

// The module is private to the crate and stands on its own, so it is compiled in here.
#![cfg(feature = "typescript")]
#![allow(clippy::unwrap_used, reason = "test helpers fail by panicking")]

#[path = "../../src/host/mod.rs"]
mod host;
#[allow(dead_code, unreachable_pub, reason = "the host needs only some of them")]
#[path = "../../src/limits.rs"]
mod limits;

mod environment;
mod fetch;
mod lifetime;
mod observer;
mod project;
mod recorded;
mod refusals;
mod server;
