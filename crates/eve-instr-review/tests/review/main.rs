//! Prompt tests of agents in Rust, and the page in a browser.
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

#[cfg(unix)]
mod browser;
mod dynamic;
#[cfg(unix)]
mod page;
mod scenarios;
