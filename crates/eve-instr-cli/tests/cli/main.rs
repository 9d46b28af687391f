//! Tests of the real binary.

#![allow(clippy::unwrap_used, reason = "test helpers fail by panicking")]

mod agent_approval;
mod building;
mod choosing;
mod cost;
mod diff;
mod dynamic_model;
#[cfg(unix)]
mod engines;
mod errors;
mod json_chat;
#[cfg(unix)]
mod limits;
#[cfg(unix)]
mod manual;
mod memory;
mod on_eve;
mod operating;
mod piped_chat;
mod prompt_tests;
mod providers;
mod races;
mod recordings;
mod released;
mod replay;
mod reports;
mod safety;
#[cfg(unix)]
mod shutdown;
mod stores;
mod support;
#[cfg(unix)]
mod terminal;
