//! The `modelOptions` of an agent and a caller's own body fields: what they add to a request.

use std::borrow::Cow;

use eve_instr_model::{CallOptions, Prompt};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::{
    checks::RESERVED,
    json::{Fields, Json, NULL},
};
use crate::wire::Wire;

/// Options that steer the AI SDK itself, and are no field of any API.
const SDK_ONLY: &str = "strictJsonSchema structuredOutputs structuredOutputMode systemMessageMode \
    forceReasoning passThroughUnsupportedFiles includeWebSearchSources sendReasoning toolStreaming";

pub(crate) fn model_options(options: &CallOptions) -> Json {
    options.model_options.as_ref().map_or(NULL, |text| Json::read(text.as_str()))
}

/// The options for the route's provider, as fields of its API.
///
/// `place` gives the path of an option that is not simply its name in snake case. An empty path
/// leaves the option out.
pub(crate) fn provider_fields(
    wire: &Wire,
    model_options: &Json,
    place: impl Fn(&str) -> Option<String>,
) -> Json {
    let mut fields = Json::Object(Fields::new());
    let own = model_options.get("providerOptions").and_then(|all| all.get(&wire.provider));
    for (name, value) in own.unwrap_or(&NULL).fields() {
        let path = place(name).unwrap_or_else(|| snake_case(name));
        if path.is_empty() || RESERVED.contains(&&*path) || SDK_ONLY.split(' ').any(|it| it == name)
        {
            continue;
        }
        // The names inside OpenAI's `metadata` are the author's own.
        let is_free = name == "metadata" && wire.provider != "anthropic";
        fields.merge(if is_free { value.clone() } else { with_snake_case(value) }.under(&path));
    }
    fields
}

pub(crate) fn snake_case(name: &str) -> String {
    let mut snake = String::with_capacity(name.len());
    for character in name.chars() {
        if character.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(character.to_ascii_lowercase());
    }
    snake
}

fn with_snake_case(value: &Json) -> Json {
    match value {
        Json::Object(fields) => Json::Object(
            fields.iter().map(|(name, value)| (snake_case(name), with_snake_case(value))).collect(),
        ),
        Json::Array(items) => Json::Array(items.iter().map(with_snake_case).collect()),
        Json::Scalar(_) => value.clone(),
    }
}

/// Writes `request`, with `fields` and then the caller's own fields laid over it.
pub(crate) fn write(request: &impl Serialize, mut fields: Json, prompt: &Prompt) -> Vec<u8> {
    // An estimated token is about four bytes of text. The fifth is for field names and escapes.
    let mut body = Vec::with_capacity(prompt.tokens() as usize * 5 + 512);
    serde_json::to_writer(&mut body, request).expect("wire types always serialize");
    for (name, value) in &prompt.options.extra_body {
        fields.merge(Json::Object([(name.clone(), Json::read(value.as_str()))].into()));
    }
    if fields.fields().next().is_none() {
        return body;
    }
    overlay(&body, &fields).expect("a request is a JSON object")
}

/// A null removes a field. Those that are not touched keep their bytes.
fn overlay(body: &[u8], fields: &Json) -> serde_json::Result<Vec<u8>> {
    let written: IndexMap<&str, &RawValue> = serde_json::from_slice(body)?;
    let mut all: IndexMap<_, _> =
        written.into_iter().map(|(name, raw)| (name, Cow::Borrowed(raw))).collect();
    for (name, patch) in fields.fields() {
        let mut value = all.get(&**name).map_or(NULL, |raw| Json::read(raw.get()));
        value.merge(patch.clone());
        if value == NULL {
            all.shift_remove(&**name);
        } else {
            all.insert(name, Cow::Owned(to_raw_value(&value)?));
        }
    }
    serde_json::to_vec(&all)
}
