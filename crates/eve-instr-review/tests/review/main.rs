//! Prompt tests of agents in Rust, bills, and the pages in a browser.
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

#[cfg(unix)]
mod browser;
mod cost;
mod dynamic;
#[cfg(unix)]
mod page;
#[cfg(unix)]
mod page_navigation;
mod replay;
mod scenarios;
