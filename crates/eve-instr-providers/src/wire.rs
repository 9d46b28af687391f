//! All that shapes a request beside its prompt, and how a profile stores it.

use eve_instr_model::ModelProfile;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

/// The format of a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Api {
    /// OpenAI Chat Completions.
    Chat,
    /// Anthropic Messages.
    Messages,
    /// Chat Completions with the Vercel AI Gateway's additions.
    Gateway,
}

/// How hard a model is asked to think.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

/// The parameters of a profile.
///
/// What is known of particular models is applied once, in [`Wire::new`], and the outcome is stored.
/// Learning of new models therefore never changes how an old call is rebuilt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Wire {
    pub(super) api: Api,
    /// The model as this API spells it.
    pub(super) model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) effort: Option<Effort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) max_tokens: Option<u32>,
    /// Takes the place of `effort` for Claude models before 4.6.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) thinking_budget: Option<u32>,
}

impl Wire {
    pub(super) fn new(api: Api, model: &str, effort: Option<Effort>) -> Self {
        let wire =
            Self { api, model: model.into(), effort, max_tokens: None, thinking_budget: None };
        if api == Api::Messages { wire.fitted_to_anthropic() } else { wire }
    }

    fn fitted_to_anthropic(mut self) -> Self {
        if self.model.starts_with("claude-") {
            // The gateway, and so eve, writes `4.5` where Anthropic writes `4-5`.
            self.model = self.model.replace('.', "-");
        }
        let version = claude_version(&self.model).unwrap_or((u32::MAX, 0));
        let effort = self.effort.take();
        self.max_tokens = Some(match effort {
            _ if version < (3, 7) => 4_096,
            Some(Effort::Xhigh | Effort::Max) if version >= (4, 5) => 64_000,
            _ => 32_000,
        });
        if version >= (4, 6) {
            self.effort = effort.and_then(|effort| match effort {
                // Before 5 a model thinks only if asked. From 5 on, some cannot be told not to.
                Effort::None if version < (5, 0) => None,
                Effort::None | Effort::Minimal => Some(Effort::Low),
                Effort::Xhigh if version == (4, 6) => Some(Effort::Max),
                other => Some(other),
            });
        } else if version >= (3, 7) {
            self.thinking_budget = effort.and_then(|effort| match effort {
                Effort::None => None,
                Effort::Minimal => Some(1_024),
                Effort::Low => Some(4_096),
                Effort::Medium => Some(8_192),
                Effort::High => Some(16_384),
                Effort::Xhigh | Effort::Max => Some(24_576),
            });
        }
        self
    }

    pub(super) fn from_profile(profile: &ModelProfile) -> Option<Self> {
        serde_json::from_value(Value::from_iter(profile.parameters.clone())).ok()
    }

    pub(super) fn to_profile(&self, id: &str) -> ModelProfile {
        let parameters = serde_json::to_value(self).and_then(serde_json::from_value);
        ModelProfile { id: id.into(), parameters: parameters.expect("a struct is a JSON object") }
    }
}

/// Reads `(4, 5)` from `claude-sonnet-4-5-20250929`, and `(3, 7)` from `claude-3-7-sonnet`.
fn claude_version(model: &str) -> Option<(u32, u32)> {
    let words = model.strip_prefix("claude-")?.split('-');
    let mut numbers = words.filter(|word| word.len() <= 2).filter_map(|word| word.parse().ok());
    Some((numbers.next()?, numbers.next().unwrap_or(0)))
}

/// A reasoning block as history keeps it: with its author, since no other model can read it.
#[derive(Serialize, Deserialize)]
pub(super) struct Authored<'a> {
    pub(super) api: Api,
    #[serde(borrow)]
    pub(super) model: std::borrow::Cow<'a, str>,
    #[serde(borrow)]
    pub(super) block: &'a RawValue,
}
