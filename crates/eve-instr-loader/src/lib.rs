#![doc = include_str!("../README.md")]

mod agent_build;
mod assemble;
mod cache;
mod discovery;
mod error;
mod eve_forms;
mod eve_version;
mod header;
mod inputs;
mod inspection;
pub mod limits;
mod loader;
pub mod manifest;
mod markdown;
mod package_json;
mod project;
#[cfg_attr(not(feature = "typescript"), path = "no_scripts.rs")]
mod scripts;
mod skill_package;
mod source_files;
mod state_folder;
mod text;

pub use agent_build::Build;
pub use discovery::{RECORDER_FILE, is_clutter};
pub use error::LoadError;
pub use eve_instr_script::{
    Diagnostic, EDITOR_TYPES, FetchResponse, Note, module::EngineKind, read_at_most, without_query,
};
#[cfg(feature = "typescript")]
pub use eve_instr_script::{FetchRequest, Limits, Pins, StandIn};
pub use inspection::{
    InspectedInstruction, InspectedMemory, InspectedSkill, InspectedTool, Inspection,
};
pub use loader::Loader;
pub use text::{ReadError, decode_text, read_text};
