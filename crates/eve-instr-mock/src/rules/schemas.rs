//! The parts of JSON Schema that providers refuse.

use std::cell::Cell;

use serde_json::Value;

use super::RuleResult;
use crate::request::{fields, items, text};

pub(super) fn check_root(schema: &Value) -> RuleResult {
    require!(schema["type"] == "object", "must describe an object");
    for keyword in ["oneOf", "anyOf", "allOf"] {
        require!(schema.get(keyword).is_none(), "must not have `{keyword}` at its root");
    }
    Ok(())
}

pub(super) fn check_for_openai(schema: &Value) -> RuleResult {
    each(schema, &|node| {
        require!(node.get("propertyNames").is_none(), "`propertyNames` is not permitted");
        require!(!text(&node["pattern"]).contains("(?!"), "a pattern must not look around");
        require!(node["type"] != "array" || !node["items"].is_null(), "an array needs `items`");
        Ok(())
    })
}

/// Checks the named reply schema of Chat Completions or Responses, including the rules of strict mode.
pub(super) fn check_named(format: &Value) -> RuleResult {
    require!(format["name"].is_string() && !format["schema"].is_null(), "incomplete format");
    if format["strict"] != true {
        return Ok(());
    }
    each(&format["schema"], &|node| {
        for name in property_names(node) {
            require!(
                items(&node["required"]).contains(&name.as_str().into()),
                "`{name}` is optional"
            );
        }
        check_closed(node)
    })
}

pub(super) fn check_names_for_claude(schema: &Value) -> RuleResult {
    each(schema, &|node| {
        for name in property_names(node) {
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
            require!(is_plain && (1..=64).contains(&name.len()), "invalid property key `{name}`");
        }
        Ok(())
    })
}

pub(super) fn check_for_claude_reply(schema: &Value) -> RuleResult {
    check_names_for_claude(schema)?;
    let optional = Cell::new(0);
    each(schema, &|node| {
        for keyword in ["minimum", "maximum", "minLength", "maxLength", "maxItems", "oneOf"] {
            require!(node.get(keyword).is_none(), "`{keyword}` is not supported");
        }
        let (all, required) = (property_names(node).count(), items(&node["required"]).len());
        optional.set(optional.get() + all.saturating_sub(required));
        // Claude accepts a closed map, but can then write only `{}`, so the mock is stricter.
        let is_map = text(&node["description"]).contains("additionalProperties");
        require!(!is_map, "a map was closed");
        check_closed(node)
    })?;
    require!(optional.get() <= 24, "too many optional properties");
    check_not_recursive(schema, schema, &[])
}

/// Refuses a cycle of `$ref`s. `followed` lists the references that were followed to reach `schema`.
fn check_not_recursive(schema: &Value, document: &Value, followed: &[&str]) -> RuleResult {
    each(schema, &|node| {
        let Some(pointer) = text(&node["$ref"]).strip_prefix('#') else { return Ok(()) };
        require!(!followed.contains(&pointer), "a recursive schema is not supported");
        let target = document.pointer(pointer).ok_or("a reference leads nowhere")?;
        check_not_recursive(target, document, &[followed, &[pointer]].concat())
    })
}

fn property_names(node: &Value) -> impl Iterator<Item = &String> {
    fields(&node["properties"]).map(|(name, _)| name)
}

fn check_closed(node: &Value) -> RuleResult {
    require!(node["type"] != "object" || node["additionalProperties"] == false, "an open object");
    Ok(())
}

fn each(schema: &Value, check: &dyn Fn(&Value) -> RuleResult) -> RuleResult {
    check(schema)?;
    let properties = fields(&schema["properties"]).map(|(_, property)| property);
    let mut inner = properties.chain(items(&schema["anyOf"])).chain(schema.get("items"));
    inner.try_for_each(|schema| each(schema, check))
}
