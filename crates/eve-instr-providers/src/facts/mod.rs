//! Facts about models: their context windows, and the requests that they accept.

mod overflow;
mod quirks;
mod row;
mod table;

use eve_instr_model::{CallOptions, ModelProfile};

use self::row::ParsedModelId;
pub(crate) use self::{
    overflow::{is_overflow, stated_window},
    quirks::adapt,
};
use crate::{dialect::Dialect, provider::provider_and_name, request::options};

/// A model's token limits, which a session needs to fit its prompts into the context window.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelFacts {
    /// The most tokens that a prompt may have, if the model's family is known.
    pub context_window: Option<u64>,
    /// The limit on output tokens that the client sends when a call sets no limit.
    pub reply_limit: Option<u64>,
}

impl ModelFacts {
    /// The facts about the model of `profile`.
    pub fn of(profile: &ModelProfile) -> Self {
        Self::with_options(profile, &CallOptions::default())
    }

    /// The same, with the limit on output tokens that a call with these `options` sends.
    pub fn with_options(profile: &ModelProfile, options: &CallOptions) -> Self {
        // Through the gateway, a model has the same window as at its own provider.
        let (provider, name) = provider_and_name(&profile.id);
        let model = ParsedModelId::new(provider, name);
        Self {
            context_window: table::look_up(&model, |row| row.window).flatten(),
            reply_limit: Dialect::from_profile(profile)
                .map_or(options.max_output_tokens, |it| options::reply_limit(&it, options)),
        }
    }
}

/// How hard calls with this profile ask the model to think, for a report. `None` if the profile is no route's.
pub fn reasoning_of(profile: &ModelProfile) -> Option<String> {
    let Dialect { effort, thinking_budget, .. } = Dialect::from_profile(profile)?;
    Some(match (effort, thinking_budget) {
        (Some(effort), _) => format!("{effort:?}").to_lowercase(),
        (None, Some(tokens)) => format!("{tokens} tokens"),
        (None, None) => "the model's default".into(),
    })
}
