//! The rules of a session, through the public API and with a scripted model.
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod approval;
mod compaction;
mod concurrency;
mod damage;
mod dynamic;
mod eve_rules;
mod faults;
mod finding;
mod format;
mod growth;
mod limits;
mod memory;
mod models;
mod moving;
mod options;
mod overflow;
mod replay;
mod replicas;
mod reports;
mod secrets;
mod service;
mod state;
mod support;
mod tenants;
mod tools;
mod turns;
mod window;
mod window_property;
