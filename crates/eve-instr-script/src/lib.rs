#![doc = include_str!("../README.md")]

#[cfg(feature = "engine")]
pub mod compiler;
pub mod definitions;
mod diagnostic;
#[cfg(feature = "engine")]
pub mod engine;
#[cfg(feature = "engine")]
mod js;
#[cfg(feature = "engine")]
mod linking;
pub mod module;
#[cfg(feature = "engine")]
mod modules;
#[cfg(feature = "engine")]
pub mod node;
mod paths;
#[cfg(feature = "engine")]
pub mod quickjs;
#[cfg(feature = "engine")]
mod traced;

pub use diagnostic::Diagnostic;
#[cfg(feature = "engine")]
pub use eve_instr_node_apis::{Environment, EnvironmentError, Observer, READ_BYTES};
#[cfg(feature = "engine")]
pub use modules::{Modules, Via};
pub use paths::relative_path;
#[cfg(feature = "engine")]
pub use traced::Traced;

/// TypeScript declarations for the `eve` modules that agents can import.
///
/// Saved as a `.d.ts` file in a project, they give its editor completion with nothing installed.
pub const EDITOR_TYPES: &str = include_str!("eve.d.ts");

/// The versions of the crates that compile and run modules.
pub const VERSIONS: &[&str] = &[
    env!("CARGO_PKG_VERSION"),
    #[cfg(feature = "engine")]
    eve_instr_node_apis::VERSION,
];
