//! The rules by which providers refuse a request.

/// Refuses the request, with a formatted reason, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($reason:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($reason)+));
        }
    };
}

mod chat;
mod files;
mod messages;
mod models;
mod responses;
mod schemas;

use std::collections::HashSet;

use serde_json::Value;

use crate::{
    Api, Request,
    prefix::{PromptPrefix, PromptPrefixes},
    request::{fields, text},
};

/// The reason why a request is refused, or `Ok`.
pub(crate) type RuleResult = Result<(), String>;

pub(crate) fn check_key(request: &Request, key: &str) -> RuleResult {
    let (name, expected, other) = match request.api {
        Api::Messages => ("x-api-key", key.into(), "authorization"),
        Api::Chat | Api::Gateway | Api::Responses => {
            ("authorization", format!("Bearer {key}"), "x-api-key")
        }
    };
    // As real providers do, the refusal quotes the key that was sent.
    let given = request.header(name).unwrap_or("none");
    require!(given == expected, "incorrect API key in `{name}`: {given}");
    require!(request.header(other).is_none(), "a key in `{other}` belongs to another API");
    Ok(())
}

pub(crate) fn check(request: &Request, prefixes: &PromptPrefixes) -> RuleResult {
    require!(request.header("content-type") == Some("application/json"), "wrong `content-type`");
    require!(request.json.is_object(), "the body is not a JSON object");
    require!(!request.model().is_empty(), "`model` is required");
    require!(request.json["stream"] == true, "`stream` must be true for this server");
    require!(!request.history().is_empty(), "`messages` must not be empty");
    let json = &request.json;
    require!(request.has_tools() || json["tool_choice"].is_null(), "`tool_choice` needs `tools`");
    require!(text(&json["prompt_cache_key"]).len() <= 64, "`prompt_cache_key` is too long");
    match request.api {
        Api::Chat | Api::Gateway => chat::check(request, prefixes),
        Api::Messages => messages::check(request, prefixes),
        Api::Responses => responses::check(request),
    }?;
    models::check(request)
}

/// Checks that `object` has no fields but those in `known`, which are separated by spaces.
fn check_fields(object: &Value, known: &str) -> RuleResult {
    for (name, _) in fields(object) {
        require!(is_among(name, known), "unknown field `{name}`");
    }
    Ok(())
}

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn is_blank(value: &Value) -> bool {
    text(value).trim().is_empty()
}

fn check_tool_name(name: &Value) -> RuleResult {
    require!(is_plain(text(name)) && text(name).len() <= 64, "invalid tool name {name}");
    Ok(())
}

fn check_tools<'a>(tools: impl Iterator<Item = &'a Value>, schema: &str) -> RuleResult {
    let mut names = HashSet::new();
    for tool in tools {
        let name = &tool["name"];
        check_tool_name(name)?;
        require!(names.insert(text(name)), "tool {name} is repeated");
        schemas::check_root(&tool[schema]).map_err(|why| format!("`{schema}` of {name} {why}"))?;
    }
    Ok(())
}

fn check_breakpoints(request: &Request, prefixes: &PromptPrefixes) -> RuleResult {
    let count = prefixes.breakpoints() + usize::from(!request.json["cache_control"].is_null());
    require!(count <= 4, "{count} breakpoints, of at most 4");
    Ok(())
}

/// Checks Anthropic's rule that the first message is the user's, and the last is not the assistant's.
fn check_ends<'a>(mut messages: impl DoubleEndedIterator<Item = &'a Value> + Clone) -> RuleResult {
    let first = messages.clone().next();
    require!(first.is_some_and(|it| it["role"] == "user"), "the first message must be the user's");
    let last = messages.next_back();
    require!(last.is_some_and(|it| it["role"] != "assistant"), "the last message is a reply");
    Ok(())
}

/// Checks each message of the history with its index, and that no call is left without a result.
fn check_history<'a>(
    request: &'a Request,
    check: impl Fn(usize, &'a Value, &mut CallMatcher<'a>) -> RuleResult,
) -> RuleResult {
    let mut calls = CallMatcher::default();
    for (index, message) in request.history().iter().enumerate() {
        check(index, message, &mut calls)
            .map_err(|reason| format!("{}.{index}: {reason}", request.history_field()))?;
    }
    calls.check_answered()
}

/// Checks that each of a reply's `thoughts` is signed for `prefix`. `field` names a thought's text field.
fn check_signatures<'a>(
    thoughts: impl Iterator<Item = &'a Value>,
    field: &str,
    prefix: PromptPrefix,
) -> RuleResult {
    for (position, thought) in thoughts.enumerate() {
        let signature = thought.get("signature").unwrap_or(&thought["data"]);
        require!(*signature == prefix.sign(position, text(&thought[field])), "invalid signature");
    }
    Ok(())
}

/// Pairs tool calls with their results.
#[derive(Default)]
struct CallMatcher<'a> {
    seen: HashSet<&'a str>,
    open: HashSet<&'a str>,
}

impl<'a> CallMatcher<'a> {
    fn open(&mut self, id: &'a str, for_anthropic: bool) -> RuleResult {
        let valid = if for_anthropic { is_plain(id) } else { (1..=40).contains(&id.len()) };
        require!(valid, "invalid call id `{id}`");
        let unique = self.open.insert(id) && (self.seen.insert(id) || !for_anthropic);
        require!(unique, "call id `{id}` is repeated");
        Ok(())
    }

    fn answer(&mut self, id: &str) -> RuleResult {
        require!(self.open.remove(id), "the result for `{id}` follows no such call");
        Ok(())
    }

    fn check_answered(&self) -> RuleResult {
        require!(self.open.is_empty(), "calls {:?} are not followed by their results", self.open);
        Ok(())
    }
}
