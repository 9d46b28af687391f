//! The parameters of a model call, apart from its prompt.

mod secrets;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Digest, JsonText, host::Secrets};

/// The parameters of a model call. What is not set is left to the provider.
///
/// ```
/// use eve_instr_model::CallOptions;
///
/// let options = CallOptions::default().temperature(0.2).header("x-request-id", "r-17");
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[must_use]
pub struct CallOptions {
    /// The sampling temperature.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// The probability mass for nucleus (top-p) sampling.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_p: Option<f64>,
    /// The most tokens that a reply may have. The runtime lowers the limit to fit the context window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u64>,
    /// Whether the model may, must or must not call tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_choice: Option<ToolChoice>,
    /// The JSON Schema that the turn's final reply must fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_schema: Option<JsonText>,
    /// Fields for the top level of the request body, whatever the provider.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub extra_body: BTreeMap<String, JsonText>,
    /// The `modelOptions` of an `agent.ts`, from which a client takes its own provider's options.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_options: Option<JsonText>,
    /// Further HTTP headers. They are never stored or shown.
    #[serde(skip)]
    pub headers: Headers,
    /// Identifies the session, so that a provider can route the session's calls to one cache. The
    /// runtime sets this key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_key: Option<Digest>,
    /// Whether consecutive user messages are merged into one message. The runtime sets this after a server
    /// rejects consecutive user messages.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub merge_user_messages: bool,
}

impl CallOptions {
    /// Sets the temperature.
    pub fn temperature(self, temperature: f64) -> Self {
        Self { temperature: Some(temperature), ..self }
    }

    /// Sets top-p.
    pub fn top_p(self, top_p: f64) -> Self {
        Self { top_p: Some(top_p), ..self }
    }

    /// Sets the most tokens that a reply may have.
    pub fn max_output_tokens(self, tokens: u64) -> Self {
        Self { max_output_tokens: Some(tokens), ..self }
    }

    /// Sets whether the model may, must or must not call tools.
    pub fn tool_choice(self, choice: ToolChoice) -> Self {
        Self { tool_choice: Some(choice), ..self }
    }

    /// Asks for a final reply that matches a JSON Schema. A reply that does not match fails the turn.
    pub fn reply_schema(self, schema: impl Into<JsonText>) -> Self {
        Self { reply_schema: Some(schema.into()), ..self }
    }

    /// Adds a field to the request body. Fields are stored with the session, so credentials are
    /// [refused](Self::refuse_secrets). Send a credential as a [header](Self::header) instead.
    pub fn body_field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.extra_body.insert(name.into(), value.into().into());
        self
    }

    /// Adds an HTTP header, which is never stored or shown.
    pub fn header(mut self, name: impl AsRef<str>, value: impl Into<String>) -> Self {
        self.headers.0.insert(name.as_ref().to_ascii_lowercase(), value);
        self
    }

    /// Merges two sets of options. Values that are unset in `self` are taken from `weaker`.
    pub fn over(self, weaker: &Self) -> Self {
        let mut extra_body = weaker.extra_body.clone();
        for (name, value) in self.extra_body {
            let merged = JsonText::laid_over(Some(value), &extra_body.remove(&name));
            extra_body.extend(merged.map(|merged| (name, merged)));
        }
        Self {
            temperature: self.temperature.or(weaker.temperature),
            top_p: self.top_p.or(weaker.top_p),
            max_output_tokens: self.max_output_tokens.or(weaker.max_output_tokens),
            tool_choice: self.tool_choice.or_else(|| weaker.tool_choice.clone()),
            reply_schema: self.reply_schema.or_else(|| weaker.reply_schema.clone()),
            extra_body,
            model_options: JsonText::laid_over(self.model_options, &weaker.model_options),
            headers: self.headers.over(&weaker.headers),
            cache_key: self.cache_key.or(weaker.cache_key),
            merge_user_messages: self.merge_user_messages || weaker.merge_user_messages,
        }
    }

    /// Whether nothing is set.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Whether a model may, must or must not call tools.
///
/// Forcing a call applies only to a turn's first reply. Otherwise the turn could never end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolChoice {
    /// The model decides.
    Auto,
    /// The model must not call a tool.
    None,
    /// The model must call some tool.
    Required,
    /// The model must call this tool.
    Named(String),
}

impl ToolChoice {
    /// Whether the model must call a tool.
    pub fn forces_a_call(&self) -> bool {
        matches!(self, Self::Required | Self::Named(_))
    }
}

/// HTTP headers by their names in lower case. `Debug` leaves out the values.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Headers(Secrets);

impl Headers {
    /// Merges two sets of headers. `self` wins where both have the same name.
    #[must_use]
    pub fn over(self, weaker: &Self) -> Self {
        let mut all = weaker.clone();
        self.iter().for_each(|(name, value)| all.0.insert(name, value));
        all
    }

    /// Each name with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_body_field_keeps_a_weaker_layers_restriction() {
        let with = |value| CallOptions::default().body_field("provider", value);
        let merged = with(json!({ "order": ["x"] })).over(&with(json!({ "zdr": true })));
        assert_eq!(merged, with(json!({ "order": ["x"], "zdr": true })));
        assert_eq!(with(json!(null)).over(&merged), with(json!(null)));
    }
}
