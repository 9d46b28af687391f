//! The rules of a session, through the public API and with a scripted model.
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod compaction;
mod faults;
mod format;
mod growth;
mod limits;
mod support;
mod tenants;
mod turns;
