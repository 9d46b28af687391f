//! What is known of models: how much they read, and what they take.

mod habits;
mod name;
mod overflow;
mod windows;

use eve_instr_model::ModelProfile;

pub(crate) use self::{
    habits::fit,
    name::Name,
    overflow::{is_overflow, stated_window},
};
use crate::wire::Wire;

/// What a session needs to know of a model to fit its prompts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelFacts {
    /// The tokens that a prompt may have, if the model's family is known.
    pub context_window: Option<u64>,
    /// The limit on a reply that its client sends when the call sets none.
    pub reply_limit: Option<u64>,
}

impl ModelFacts {
    /// The facts about the model of `profile`.
    pub fn of(profile: &ModelProfile) -> Self {
        // Ollama's window is a setting of the server, whatever the model could read.
        let is_hosted = !profile.id.starts_with("ollama/");
        Self {
            context_window: windows::of(&Name::new(&profile.id)).filter(|_| is_hosted),
            reply_limit: Wire::from_profile(profile).and_then(|wire| wire.max_tokens),
        }
    }
}
