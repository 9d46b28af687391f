#![doc = include_str!("../README.md")]

mod built;
mod cache;
mod diagnostic;
mod discovery;
mod draft;
#[cfg(feature = "typescript")]
mod host;
mod inputs;
mod inspection;
pub mod limits;
mod loader;
mod markdown;
mod project;
#[cfg(feature = "typescript")]
mod script;
#[cfg(not(feature = "typescript"))]
#[path = "no_script.rs"]
mod script;
mod skill_package;

pub use built::Build;
pub use diagnostic::{Diagnostic, LoadError};
pub use inspection::{InspectedInstruction, InspectedSkill, InspectedTool, Inspection, Note};
pub use loader::Loader;
#[cfg(feature = "typescript")]
pub use script::{Limits, StandIn};

/// TypeScript declarations for the `eve` modules that agents can import.
///
/// Saved as a `.d.ts` file in a project, they give its editor completion with nothing installed.
pub const EDITOR_TYPES: &str = include_str!("eve.d.ts");
