//! The parts of JSON Schema that providers refuse.

use serde_json::Value;

use super::Verdict;
use crate::request::{items, text};

pub(super) fn check_root(schema: &Value) -> Verdict {
    require!(schema["type"] == "object", "must describe an object");
    for keyword in ["oneOf", "anyOf", "allOf"] {
        require!(schema.get(keyword).is_none(), "must not have `{keyword}` at its root");
    }
    Ok(())
}

pub(super) fn check_for_openai(schema: &Value) -> Verdict {
    each(schema, &|node| {
        require!(node.get("propertyNames").is_none(), "`propertyNames` is not permitted");
        require!(!text(&node["pattern"]).contains("(?!"), "a pattern must not look around");
        require!(node["type"] != "array" || !node["items"].is_null(), "an array needs `items`");
        Ok(())
    })
}

/// The format of a reply in either of OpenAI's protocols.
pub(super) fn check_named(format: &Value) -> Verdict {
    require!(format["name"].is_string() && !format["schema"].is_null(), "incomplete format");
    if format["strict"] != true {
        return Ok(());
    }
    each(&format["schema"], &|node| {
        for name in node["properties"].as_object().into_iter().flat_map(|all| all.keys()) {
            require!(
                items(&node["required"]).contains(&name.as_str().into()),
                "`{name}` is optional"
            );
        }
        check_closed(node)
    })
}

pub(super) fn check_for_claude_reply(schema: &Value) -> Verdict {
    each(schema, &|node| {
        for keyword in ["minimum", "maximum", "minLength", "maxLength", "maxItems", "oneOf"] {
            require!(node.get(keyword).is_none(), "`{keyword}` is not supported");
        }
        check_closed(node)
    })
}

fn check_closed(node: &Value) -> Verdict {
    require!(node["type"] != "object" || node["additionalProperties"] == false, "an open object");
    Ok(())
}

fn each(schema: &Value, check: &dyn Fn(&Value) -> Verdict) -> Verdict {
    check(schema)?;
    let properties = schema["properties"].as_object().into_iter().flat_map(|all| all.values());
    let mut inner = properties.chain(items(&schema["anyOf"])).chain(schema.get("items"));
    inner.try_for_each(|schema| each(schema, check))
}
