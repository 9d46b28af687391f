//! What is known of models: how much they read, and how much they are asked to write.

use eve_instr_model::ModelProfile;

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

/// The start of a family's names, and its window. The first that fits counts.
const WINDOWS: &[(&str, u64)] = &[("claude-sonnet-5", 1_000_000), ("gpt-5.6", 922_000)];

impl ModelFacts {
    /// The facts about the model of `profile`.
    pub fn of(profile: &ModelProfile) -> Self {
        let name = profile.id.rsplit('/').next().unwrap_or_default();
        let family = WINDOWS.iter().find(|(start, _)| name.starts_with(start));
        Self {
            context_window: family.map(|(_, tokens)| *tokens),
            reply_limit: Wire::from_profile(profile)
                .and_then(|wire| wire.max_tokens)
                .map(u64::from),
        }
    }
}

/// The window in tokens that a server's refusal of a long prompt states, if it states one.
pub fn stated_window(refusal: &str) -> Option<u64> {
    let (_, rest) = ["limit: ", "length is ", "length of ", " > "]
        .iter()
        .find_map(|lead| refusal.split_once(lead))?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
