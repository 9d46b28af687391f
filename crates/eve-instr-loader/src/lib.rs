#![doc = include_str!("../README.md")]

mod built;
mod cache;
#[cfg(feature = "typescript")]
mod code;
mod discovery;
mod draft;
mod error;
mod header;
mod inputs;
mod inspection;
pub mod limits;
mod loader;
pub mod manifest;
mod markdown;
mod module_support;
mod package_json;
mod project;
mod skill_package;
mod state_folder;
mod text;
mod warnings;

pub use built::Build;
pub use error::LoadError;
#[cfg(feature = "typescript")]
pub use eve_instr_script::engine::{FetchRequest, FetchResponse, Limits, Pins, StandIn};
pub use eve_instr_script::{Diagnostic, EDITOR_TYPES, module::EngineKind};
pub use inspection::{
    InspectedInstruction, InspectedMemory, InspectedSkill, InspectedTool, Inspection, Note,
};
pub use loader::Loader;
pub use text::decode_text;
