#![doc = include_str!("../README.md")]

#[cfg(feature = "engine")]
mod build;
#[cfg(feature = "engine")]
mod bytecode_cache;
#[cfg(feature = "engine")]
mod compiler;
pub mod definitions;
mod diagnostic;
#[cfg(feature = "engine")]
mod engine;
#[cfg(feature = "engine")]
mod engines;
mod fetch_response;
#[cfg(feature = "engine")]
mod in_process;
#[cfg(feature = "engine")]
mod js;
#[cfg(feature = "engine")]
mod linking;
pub mod module;
#[cfg(feature = "engine")]
mod modules;
#[cfg(feature = "engine")]
mod node;
mod paths;
#[cfg(feature = "engine")]
mod program;
#[cfg(feature = "engine")]
mod project;
#[cfg(feature = "engine")]
mod quickjs;

#[cfg(feature = "engine")]
pub use eve_instr_node_apis::Environment;
pub use eve_instr_node_apis::{BuildInput, READ_BYTES, read_at_most};

#[cfg(feature = "engine")]
pub use self::{
    build::{Evaluator, imported_files},
    compiler::NESTING,
    engine::{FetchRequest, Limits, Pins, StandIn},
    engines::EngineOptions,
    program::Program,
    project::ProjectFiles,
};
pub use self::{
    diagnostic::{Diagnostic, Note},
    fetch_response::{FetchResponse, without_query},
    paths::relative_path,
};

/// TypeScript declarations for the `eve` modules that agents can import.
///
/// Saved as a `.d.ts` file in a project, they give its editor completion with nothing installed.
pub const EDITOR_TYPES: &str = include_str!("eve.d.ts");
