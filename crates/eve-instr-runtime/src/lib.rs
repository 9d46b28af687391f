//! Decides what an agent's model is told, call by call, and remembers it.

mod language_model;
mod prompt;
pub mod providers;

pub use language_model::{LanguageModel, ModelError, Reply};
pub use prompt::{Prompt, SystemText, ToolList};
