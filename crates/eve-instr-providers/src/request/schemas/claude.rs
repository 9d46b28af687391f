//! Adapts tool and reply schemas to the subset of JSON Schema that Claude accepts.

use std::borrow::Cow;

use eve_instr_model::JsonText;
use serde_json::value::RawValue;

use super::{
    COMBINATORS, describe, is_closed, is_of_type, list, properties, resolve, rewrite, visit,
};
use crate::request::{
    json::{Json, JsonFields},
    text::is_among,
};

const KEYWORDS: &str = "$ref $defs definitions type title description default const enum \
    anyOf allOf properties required items";
const FORMATS: &str = "date-time time date duration email hostname uri ipv4 ipv6 uuid";
/// Anthropic allows 24 optional properties, but the AI SDK found that compiling the grammar fails from 11 on.
const OPTIONAL_PROPERTIES: usize = 10;
/// The limits on a reply schema's depth and node count, with references followed. A schema over either
/// limit, such as a recursive one, goes in the system text instead.
const DEPTH: usize = 32;
const NODES: usize = 10_000;

fn is_plain_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    (1..=64).contains(&name.len()) && name.bytes().all(is_plain)
}

/// Moves each property whose name Claude refuses, such as `$top`, into the description of its object.
/// The model still writes the property under that name.
pub(super) fn with_plain_names(schema: Cow<'_, JsonText>) -> Cow<'_, JsonText> {
    if !may_have_unusual_name(schema.as_str()) {
        return schema;
    }
    rewrite(schema, |node| {
        let Some(Json::Object(properties)) = node.get_mut("properties") else { return false };
        let refused: JsonFields =
            properties.extract_if(.., |name, _| !is_plain_name(name)).collect();
        if refused.is_empty() {
            return false;
        }
        let mut required = Vec::new();
        if let Some(Json::Array(names)) = node.get_mut("required") {
            let is_refused =
                |name: &mut Json| name.value().as_str().is_some_and(|it| refused.contains_key(it));
            required.extend(names.extract_if(.., is_refused));
        }
        let mut in_words = JsonFields::from([("properties".into(), Json::Object(refused))]);
        if !required.is_empty() {
            in_words.insert("required".into(), Json::Array(required));
        }
        node.shift_remove("additionalProperties");
        describe(node, in_words.iter());
        true
    })
}

/// Whether `json` has a key that Claude refuses and whose value could be a schema. This cheap scan
/// avoids parsing nearly every tool's schema on each call.
fn may_have_unusual_name(json: &str) -> bool {
    let mut rest = json;
    while let Some(start) = rest.find('"') {
        let mut strings = serde_json::Deserializer::from_str(&rest[start..]).into_iter();
        let Some(Ok::<&RawValue, _>(string)) = strings.next() else { return true };
        rest = &rest[start + string.get().len()..];
        if let Some(value) = rest.trim_start().strip_prefix(':')
            && !value.trim_start().starts_with('"')
            && !is_plain_name(string.get().trim_matches('"'))
        {
            return true;
        }
    }
    false
}

/// Whether Claude's grammar for replies takes `schema`, and still allows a whole reply once
/// [`for_reply`] has closed every object.
pub(crate) fn can_express(schema: &Json) -> bool {
    GrammarCheck { document: schema, nodes: 0, optional_properties: 0 }.takes(schema, 0)
}

struct GrammarCheck<'a> {
    document: &'a Json,
    nodes: usize,
    optional_properties: usize,
}

impl GrammarCheck<'_> {
    fn takes(&mut self, schema: &Json, depth: usize) -> bool {
        self.nodes += 1;
        let Json::Object(node) = schema else { return false };
        let mut inner: Vec<_> = COMBINATORS.into_iter().flat_map(|it| list(node, it)).collect();
        if let Some(reference) = node.get("$ref") {
            let Some(target) = resolve(reference, self.document) else { return false };
            inner.push(target);
        }
        if is_of_type(node, "object") || node.contains_key("properties") {
            // Closing this object would forbid the properties of its branches.
            if !inner.is_empty() || !self.takes_properties(node) {
                return false;
            }
            inner.extend(properties(node).map(|it| it.1));
        }
        if is_of_type(node, "array") {
            let items = node.get("items").filter(|_| !node.contains_key("prefixItems"));
            let Some(items) = items else { return false };
            inner.push(items);
        }
        let has_type = !inner.is_empty() || node.keys().any(|it| is_among(it, "type enum const"));
        has_type
            && list(node, "allOf").len() <= 1
            && depth < DEPTH
            && self.nodes <= NODES
            && inner.into_iter().all(|schema| self.takes(schema, depth + 1))
    }

    /// Whether the object is not a map, declares every required property, and has only names Claude accepts.
    fn takes_properties(&mut self, node: &JsonFields) -> bool {
        let names: Vec<_> = properties(node).map(|(name, _)| name).collect();
        let required = list(node, "required");
        let is_listed = |name: &Json| {
            name.value().as_str().is_some_and(|name| node["properties"].get(name).is_some())
        };
        let is_map = node.contains_key("additionalProperties") || names.is_empty();
        self.optional_properties += names.len().saturating_sub(required.len());
        (is_closed(node) || !is_map)
            && !node.contains_key("patternProperties")
            && self.optional_properties <= OPTIONAL_PROPERTIES
            && names.iter().all(|name| is_plain_name(name))
            && (required.is_empty() || (!names.is_empty() && required.iter().all(is_listed)))
    }
}

/// Closes each object of a reply schema, and moves constraints that Claude cannot enforce into descriptions.
pub(crate) fn for_reply(mut schema: Json) -> Json {
    visit(&mut schema, &mut |node| {
        node.shift_remove("$schema");
        if is_closed(node) {
            node.shift_remove("additionalProperties");
        }
        if let Some(branches) = node.shift_remove("oneOf") {
            node.entry("anyOf".into()).or_insert(branches);
        }
        let is_kept = |(keyword, value): &(String, Json)| match value.value().as_str() {
            Some(format) if keyword == "format" => is_among(format, FORMATS),
            _ => is_among(keyword, KEYWORDS),
        };
        let (kept, removed): (JsonFields, JsonFields) = node.drain(..).partition(is_kept);
        *node = kept;
        describe(node, removed.iter());
        if is_of_type(node, "object") || node.contains_key("properties") {
            node.insert("additionalProperties".into(), Json::scalar(false));
        }
    });
    schema
}
