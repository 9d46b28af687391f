//! Serializes a request, and merges in the fields from `modelOptions` and `CallOptions::body_field`.

use std::borrow::Cow;

use eve_instr_model::Prompt;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::json::{Json, NULL};

/// Serializes `request`, then merges in `fields` and the caller's `extra_body`, in that order.
pub(crate) fn write(request: &impl Serialize, mut fields: Json, prompt: &Prompt) -> Vec<u8> {
    // Reserve five bytes a token: about four for text, and one for field names and escapes.
    let mut body = Vec::with_capacity(prompt.tokens() as usize * 5 + 512);
    serde_json::to_writer(&mut body, request).expect("wire types always serialize");
    for (name, value) in &prompt.options.extra_body {
        fields.merge(Json::object([(name.as_str(), Json::read(value.as_str()))]));
    }
    if fields.fields().next().is_none() {
        return body;
    }
    overlay(&body, &fields).expect("a request is a JSON object")
}

/// Merges `fields` into `body`. A null removes a field, and fields that are not named keep their bytes.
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
