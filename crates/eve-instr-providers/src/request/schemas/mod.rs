//! Rewrites a schema that a provider would refuse. A rewrite only loosens the schema, except that Claude's
//! reply objects are closed. The runtime still validates values against the author's schema.
//!
//! Past calls are rebuilt with this code, so its keyword lists, `visit` and `resolve` are frozen, and are not
//! shared with `eve-instr-schema`. A change needs a new [`Quirk`].

pub(crate) mod claude;

use std::borrow::Cow;

use eve_instr_model::JsonText;
use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::{
    json::{Json, JsonFields, NULL},
    text::is_among,
};
use crate::dialect::{Dialect, Quirk};

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const NOT_AT_ROOT: [&str; 7] = ["$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const"];
/// How many references and branches of one root are followed, since references may form a cycle.
const ROOT_STEPS: usize = 256;
/// The keywords that hold a schema, or a list of them.
const SUBSCHEMA_KEYWORDS: &str =
    "items prefixItems additionalProperties contains allOf anyOf oneOf not if then else";
/// The keywords that hold a map from names to schemas.
const SCHEMA_MAP_KEYWORDS: &str = "properties patternProperties $defs definitions";
const STRICT_KEYWORDS: &str = "$schema $ref $defs definitions type title description const enum \
    anyOf properties required additionalProperties items pattern minimum maximum minItems maxItems";

pub(crate) fn for_tool<'a>(dialect: &Dialect, schema: &'a JsonText) -> Cow<'a, JsonText> {
    let mut schema = Cow::Borrowed(schema);
    if dialect.has(Quirk::ObjectSchemas) && !has_plain_root(&schema) {
        let mut tree = Json::read(schema.as_str());
        if dialect.has(Quirk::KeepsRefTargets) {
            keep_ref_targets(&mut tree);
        }
        schema = Cow::Owned(with_plain_root(&tree).to_text());
    }
    if dialect.has(Quirk::ClaudeSchemaLimits) {
        schema = claude::with_plain_names(schema);
    }
    for_openai(dialect, schema)
}

pub(crate) fn has_plain_root(schema: &JsonText) -> bool {
    let root: IndexMap<Cow<'_, str>, &RawValue> =
        serde_json::from_str(schema.as_str()).unwrap_or_default();
    root.get("type").is_some_and(|kind| kind.get() == r#""object""#)
        && !NOT_AT_ROOT.iter().any(|keyword| root.contains_key(*keyword))
}

/// Points each `$ref` whose target flattening may drop at a copy of the root in `$defs`.
fn keep_ref_targets(schema: &mut Json) {
    let mut needs_copy = false;
    visit(schema, &mut |node| {
        let pointer = node.get("$ref").and_then(|it| it.value().as_str()?.strip_prefix("#/"));
        let is_kept = |it: &str| it.starts_with("$defs/") || it.starts_with("definitions/");
        if let Some(pointer) = pointer.filter(|it| !is_kept(it)) {
            let moved = Json::scalar(format!("#/$defs/eve__root/{pointer}"));
            node.insert("$ref".into(), moved);
            needs_copy = true;
        }
    });
    if needs_copy {
        let copy = (schema.fields())
            .filter(|(keyword, _)| !is_among(keyword, "$schema $id $defs definitions"))
            .map(|(keyword, value)| (keyword.clone(), value.clone()));
        let copy = Json::Object(copy.collect());
        schema.merge(copy.under("$defs.eve__root"));
    }
}

/// Flattens the root to one object with every branch's properties. The branches go in its description.
fn with_plain_root(schema: &Json) -> Json {
    let ObjectShape { properties, required } = ObjectShape::of(schema, schema, &mut { ROOT_STEPS });
    let mut root = JsonFields::from([("type".into(), Json::scalar("object"))]);
    for (keyword, value) in schema.fields() {
        if ["title", "description", "$defs", "definitions"].contains(&&**keyword) {
            root.insert(keyword.clone(), value.clone());
        }
    }
    let either = |mut forms: Vec<Json>| match forms.len() {
        1 => forms.swap_remove(0),
        _ => Json::Array(forms).under("anyOf"),
    };
    let properties = properties.into_iter().map(|(name, forms)| (name, either(forms)));
    root.insert("properties".into(), Json::Object(properties.collect()));
    if !required.is_empty() {
        root.insert("required".into(), Json::Array(required));
    }
    let is_choice = |keyword: &str| matches!(keyword, "anyOf" | "oneOf");
    describe(&mut root, schema.fields().filter(|(keyword, _)| is_choice(keyword)));
    Json::Object(root)
}

/// The properties of all an object's branches, and the names that every branch requires.
#[derive(Default)]
struct ObjectShape {
    properties: IndexMap<String, Vec<Json>>,
    required: Vec<Json>,
}

impl ObjectShape {
    fn of(schema: &Json, document: &Json, steps: &mut usize) -> Self {
        let mut shape = Self::default();
        if *steps == 0 {
            return shape;
        }
        *steps -= 1;
        shape.required = schema.items_at("required").to_vec();
        for (name, form) in schema.get("properties").into_iter().flat_map(Json::fields) {
            shape.properties.insert(name.clone(), vec![form.clone()]);
        }
        if let Some(target) = schema.get("$ref").and_then(|it| resolve(it, document)) {
            shape.add(Self::of(target, document, steps));
        }
        for keyword in COMBINATORS {
            let branches = schema.items_at(keyword).iter();
            let branches: Vec<_> = branches.map(|it| Self::of(it, document, steps)).collect();
            for branch in &branches {
                let is_needed = |name: &&Json| {
                    keyword == "allOf" || branches.iter().all(|it| it.required.contains(name))
                };
                let required = branch.required.iter().filter(is_needed).cloned().collect();
                shape.add(Self { properties: branch.properties.clone(), required });
            }
        }
        shape
    }

    fn add(&mut self, other: Self) {
        add_new(&mut self.required, other.required);
        for (name, forms) in other.properties {
            add_new(self.properties.entry(name).or_default(), forms);
        }
    }
}

/// The schema inside `document` that the value of a `$ref` points to. `#`, array indexes and escapes give
/// `None`, which only loosens a tool's root, or sends a reply schema in words.
fn resolve<'a>(reference: &Json, document: &'a Json) -> Option<&'a Json> {
    reference.value().as_str()?.strip_prefix("#/")?.split('/').try_fold(document, Json::get)
}

fn add_new(list: &mut Vec<Json>, more: Vec<Json>) {
    for item in more {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

/// Adapts a schema for OpenAI: drops `propertyNames` and lookaround patterns, and gives each array `items`.
pub(crate) fn for_openai<'a>(dialect: &Dialect, schema: Cow<'a, JsonText>) -> Cow<'a, JsonText> {
    let suspects = ["propertyNames", "(?", r#""array""#];
    if !dialect.has(Quirk::OpenaiSchemas) || !suspects.iter().any(|it| schema.as_str().contains(it))
    {
        return schema;
    }
    rewrite(schema, |node| {
        let mut changed = node.shift_remove("propertyNames").is_some();
        let pattern = node.get("pattern").and_then(|it| it.value().as_str()).unwrap_or_default();
        if ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|opening| pattern.contains(opening)) {
            changed |= node.shift_remove("pattern").is_some();
        }
        if is_of_type(node, "array") && !node.contains_key("items") {
            node.insert("items".into(), Json::object([]));
            changed = true;
        }
        changed
    })
}

/// Applies `edit` to each node of `schema`. The original bytes are kept unless `edit` returns true.
fn rewrite(schema: Cow<'_, JsonText>, edit: impl Fn(&mut JsonFields) -> bool) -> Cow<'_, JsonText> {
    let (mut tree, mut changed) = (Json::read(schema.as_str()), false);
    visit(&mut tree, &mut |node| changed |= edit(node));
    if changed { Cow::Owned(tree.to_text()) } else { schema }
}

/// Whether OpenAI's strict mode takes the schema as it is.
pub(crate) fn is_strict(schema: &JsonText) -> bool {
    let mut strict = has_plain_root(schema);
    visit(&mut Json::read(schema.as_str()), &mut |node| {
        strict &= node.keys().all(|keyword| is_among(keyword, STRICT_KEYWORDS));
        strict &= ["type", "$ref", "anyOf"].iter().any(|keyword| node.contains_key(*keyword));
        strict &= !node.contains_key("$ref") || node.len() == 1;
        if is_of_type(node, "object") {
            let required = list(node, "required");
            strict &= is_closed(node)
                && properties(node).all(|(name, _)| required.contains(&Json::scalar(&**name)));
        }
    });
    strict
}

/// Adds `constraints` to the description of `node`.
fn describe<'a>(node: &mut JsonFields, constraints: impl Iterator<Item = (&'a String, &'a Json)>) {
    let constraints: JsonFields =
        constraints.map(|(name, it)| (name.clone(), it.clone())).collect();
    if !constraints.is_empty() {
        let description = node.entry("description".into()).or_insert(NULL);
        let own = description.value().as_str().unwrap_or_default();
        let text = format!("{own} Must fit: {}", Json::Object(constraints).to_text().as_str());
        *description = Json::scalar(text.trim_start());
    }
}

/// Calls `edit` on `schema` and then on each schema inside it, but not on data such as a `default`.
fn visit(schema: &mut Json, edit: &mut impl FnMut(&mut JsonFields)) {
    match schema {
        Json::Array(schemas) => schemas.iter_mut().for_each(|schema| visit(schema, edit)),
        Json::Object(node) => {
            edit(node);
            for (keyword, value) in node {
                match value {
                    Json::Object(named) if is_among(keyword, SCHEMA_MAP_KEYWORDS) => {
                        named.values_mut().for_each(|schema| visit(schema, edit));
                    }
                    _ if is_among(keyword, SUBSCHEMA_KEYWORDS) => visit(value, edit),
                    _ => {}
                }
            }
        }
        Json::Scalar(_) => {}
    }
}

fn is_of_type(node: &JsonFields, kind: &str) -> bool {
    let is_kind = |json: &Json| json.value() == kind;
    node.get("type").is_some_and(|own| is_kind(own) || own.items().iter().any(is_kind))
}

fn is_closed(node: &JsonFields) -> bool {
    node.get("additionalProperties") == Some(&Json::scalar(false))
}

fn list<'a>(node: &'a JsonFields, keyword: &str) -> &'a [Json] {
    node.get(keyword).map(Json::items).unwrap_or_default()
}

fn properties(node: &JsonFields) -> impl Iterator<Item = (&String, &Json)> {
    node.get("properties").into_iter().flat_map(Json::fields)
}
