//! Tests of the loader through its public API, on scratch projects.

#![allow(clippy::unwrap_used, reason = "test helpers fail by panicking")]

#[cfg(feature = "typescript")]
mod awaiting;
#[cfg(feature = "typescript")]
mod cache;
#[cfg(feature = "typescript")]
mod chat;
#[cfg(feature = "typescript")]
mod context;
#[cfg(feature = "typescript")]
mod diagnostics;
mod discovery;
#[cfg(feature = "typescript")]
mod drift;
#[cfg(feature = "typescript")]
mod dynamic;
#[cfg(feature = "typescript")]
mod engines;
#[cfg(feature = "typescript")]
mod eve_rules;
#[cfg(feature = "typescript")]
mod imports;
#[cfg(feature = "typescript")]
mod large_results;
#[cfg(feature = "typescript")]
mod limits;
#[cfg(feature = "typescript")]
mod long_history;
#[cfg(feature = "typescript")]
mod manifests;
mod markdown;
#[cfg(feature = "typescript")]
mod memory;
#[cfg(feature = "typescript")]
mod memos;
#[cfg(feature = "typescript")]
mod mistakes;
#[cfg(not(feature = "typescript"))]
mod no_engine;
#[cfg(all(unix, feature = "typescript"))]
mod node;
#[cfg(all(unix, feature = "typescript"))]
mod node_samples;
#[cfg(feature = "typescript")]
mod pins;
#[cfg(feature = "typescript")]
mod pruning;
#[cfg(feature = "typescript")]
mod saved_files;
mod settings;
#[cfg(feature = "typescript")]
mod skills;
#[cfg(feature = "typescript")]
mod stand_ins;
#[cfg(feature = "typescript")]
mod state;
#[cfg(feature = "typescript")]
mod successors;
mod support;
#[cfg(feature = "typescript")]
mod tool_contract;
#[cfg(feature = "typescript")]
mod tools;
#[cfg(feature = "typescript")]
mod unprovided;
#[cfg(all(unix, feature = "typescript"))]
mod versions;
