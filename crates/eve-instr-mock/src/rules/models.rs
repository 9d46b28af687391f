//! The rules of particular models. The model name in a request selects which rules apply.

use serde_json::Value;

use super::{RuleResult, is_among};
use crate::{
    Api, Request,
    prefix::seal,
    request::{items, text},
};

/// Each row has a provider, a prefix of model names, and the reasoning efforts that those models accept.
const EFFORTS: [(&str, &str, &str); 9] = [
    ("deepseek", "", "low high max"),
    ("google", "gemini-2.5-pro", "minimal low medium high"),
    ("google", "gemini-3.8-flash", "low medium high"),
    ("groq", "openai/gpt-oss", "low medium high"),
    ("groq", "llama", ""),
    ("mistral", "mistral-large-latest", ""),
    ("mistral", "mistral-medium", "none high"),
    ("xai", "grok-4.20-reasoning", ""),
    ("xai", "grok-4.7", "low medium high xhigh"),
];

pub(super) fn check(request: &Request) -> RuleResult {
    let (json, model) = (&request.json, request.model());
    let effort = json["reasoning_effort"].as_str().or(json["reasoning"]["effort"].as_str());
    let samples = !json["temperature"].is_null() || !json["top_p"].is_null();
    if model.starts_with("gpt-5.6") {
        require!(effort != Some("minimal"), "this model has no effort `minimal`");
        require!(!samples || effort == Some("none"), "this model samples only without reasoning");
        let may_call = request.api == Api::Responses || effort == Some("none");
        require!(may_call || !request.has_tools(), "tools with reasoning need /v1/responses");
    }
    if model.starts_with("gpt-4o") {
        require!(effort.is_none() && json["include"].is_null(), "this model does not reason");
    }
    if model.starts_with("claude-opus-5") {
        require!(!samples, "this model takes neither `temperature` nor `top_p`");
    }
    if let Some(effort) = effort {
        for (provider, name, efforts) in EFFORTS {
            let applies = request.provider == provider && model.starts_with(name);
            require!(!applies || is_among(effort, efforts), "this model has no effort `{effort}`");
        }
        let config = &json["extra_body"]["google"]["thinking_config"];
        let has_level = !config["thinking_level"].is_null() || !config["thinking_budget"].is_null();
        require!(!has_level, "an effort cannot be used beside `thinking_config`");
    }
    check_thinking(json, model)?;
    if request.api != Api::Chat {
        return Ok(());
    }
    if request.provider == "openai" {
        let is_old = ["deepseek", "kimi", "mistral"].iter().any(|name| model.starts_with(name));
        let unknown = if is_old { "max_completion_tokens" } else { "max_tokens" };
        require!(json[unknown].is_null(), "unknown field `{unknown}`");
    }
    let messages = request.history();
    for reply in messages.iter().filter(|message| message["role"] == "assistant") {
        check_reply(request, reply)?;
    }
    let roles: Vec<_> = messages.iter().map(|message| text(&message["role"])).collect();
    let follow = |pair: [&str; 2]| roles.windows(2).any(|neighbours| neighbours == pair);
    if model.starts_with("gemma") {
        let repeats = follow(["user", "user"]) || follow(["assistant", "assistant"]);
        require!(!repeats, "Conversation roles must alternate user/assistant/user/assistant/...");
    }
    if model.starts_with("mistral") {
        require!(!follow(["tool", "user"]), "Unexpected role 'user' after role 'tool'");
    }
    Ok(())
}

fn check_thinking(json: &Value, model: &str) -> RuleResult {
    let is_above_high = matches!(text(&json["output_config"]["effort"]), "xhigh" | "max");
    let is_taken = match text(&json["thinking"]["type"]) {
        "enabled" => !model.starts_with("claude-opus-5") && !model.starts_with("claude-sonnet-5"),
        "disabled" if model == "claude-opus-5" => !is_above_high,
        "disabled" => !matches!(model, "claude-opus-5-5" | "claude-sonnet-5-5"),
        "between_tools" => model == "claude-sonnet-5-5" && !is_above_high,
        _ => true,
    };
    require!(is_taken, "this model refuses the thinking type {}", json["thinking"]["type"]);
    Ok(())
}

fn check_reply(request: &Request, reply: &Value) -> RuleResult {
    let (model, calls) = (request.model(), items(&reply["tool_calls"]));
    if request.wants_reasoning_content() && request.has_tools() {
        require!(reply["reasoning_content"].is_string(), "`reasoning_content` is missing");
    }
    if let Some(first) = calls.first().filter(|_| request.signs_calls()) {
        let signature = text(&first["extra_content"]["google"]["thought_signature"]);
        let is_valid = signature == seal(model, text(&first["id"]));
        require!(
            is_valid || signature == "skip_thought_signature_validator",
            "no thought signature"
        );
    }
    for id in calls.iter().map(|call| text(&call["id"])).filter(|_| model.starts_with("mistral")) {
        let is_short = id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric());
        require!(is_short, "call id `{id}` must be nine letters or digits");
    }
    Ok(())
}
