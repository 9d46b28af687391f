//! The rules of Anthropic Messages.

use serde_json::Value;

use super::{
    CallMatcher, RuleResult, check_breakpoints, check_ends, check_fields, check_history,
    check_signatures, check_tool_name, check_tools, files, is_blank, schemas,
};
use crate::{
    Request,
    prefix::{PromptPrefix, PromptPrefixes},
    request::{items, text},
};

const FIELDS: &str = "model max_tokens stream system tools messages thinking output_config cache_control \
    temperature top_p tool_choice metadata service_tier inference_geo context_management mcp_servers \
    speed fallbacks";
/// Each field that needs a beta header, with the prefix of that beta's name.
const BETAS: [(&str, &str); 6] = [
    ("/context_management", "context-management-"),
    ("/fallbacks", "server-side-fallback-"),
    ("/mcp_servers", "mcp-client-"),
    ("/output_config/task_budget", "task-budgets-"),
    ("/speed", "fast-mode-"),
    ("/thinking/block_binding", "thinking-binding-controls-"),
];

pub(super) fn check(request: &Request, prefixes: &PromptPrefixes) -> RuleResult {
    let json = &request.json;
    require!(request.header("anthropic-version").is_some(), "`anthropic-version` is required");
    check_fields(json, FIELDS)?;
    require!(!request.model().contains(['.', '/']), "`model` is spelled as at the gateway");
    require!(json["max_tokens"].as_u64() > Some(0), "`max_tokens` is required");
    check_breakpoints(request, prefixes)?;
    check_betas(request)?;
    check_tools(items(&json["tools"]).iter(), "input_schema")?;
    let mut inputs = items(&json["tools"]).iter().map(|tool| &tool["input_schema"]);
    inputs.try_for_each(schemas::check_names_for_claude)?;
    items(&json["system"]).iter().try_for_each(check_text)?;

    check_fields(&json["output_config"], "effort format task_budget")?;
    if let Some(format) = json["output_config"].get("format") {
        schemas::check_for_claude_reply(&format["schema"])?;
    }
    if matches!(text(&json["thinking"]["type"]), "enabled" | "adaptive") {
        require!(json["temperature"].is_null(), "`temperature` cannot be set while thinking");
        let forces = matches!(text(&json["tool_choice"]["type"]), "any" | "tool");
        require!(!forces, "a call cannot be forced while thinking");
    }

    let messages = request.history();
    check_ends(messages.iter())?;
    check_history(request, |index, message, calls| {
        check_message(message, prefixes.before_message(index), calls)
    })?;
    if json["thinking"]["type"] == "enabled" { check_budget(json, messages) } else { Ok(()) }
}

fn check_betas(request: &Request) -> RuleResult {
    let named = request.header("anthropic-beta").unwrap_or_default();
    for (field, beta) in BETAS {
        let is_on = named.split(',').any(|name| name.trim().starts_with(beta));
        require!(is_on || request.json.pointer(field).is_none(), "`{field}` needs a beta header");
    }
    Ok(())
}

fn check_message<'a>(
    message: &'a Value,
    prefix: PromptPrefix,
    calls: &mut CallMatcher<'a>,
) -> RuleResult {
    check_fields(message, "role content")?;
    let blocks = items(&message["content"]);
    require!(!blocks.is_empty() || !is_blank(&message["content"]), "`content` must not be blank");
    match text(&message["role"]) {
        "user" => check_input(blocks, calls),
        "assistant" => check_reply(blocks, prefix, calls),
        role => Err(format!("unknown role `{role}`")),
    }
}

fn check_input(blocks: &[Value], calls: &mut CallMatcher<'_>) -> RuleResult {
    let results = blocks.iter().take_while(|block| block["type"] == "tool_result").count();
    for result in &blocks[..results] {
        check_fields(result, "type tool_use_id content is_error cache_control")?;
        calls.answer(text(&result["tool_use_id"]))?;
        let content = &result["content"];
        let empty = is_blank(content) && items(content).is_empty();
        require!(!(empty && result["is_error"] == true), "an error result needs `content`");
        items(content).iter().try_for_each(check_content)?;
    }
    calls.check_answered()?;
    blocks[results..].iter().try_for_each(check_content)
}

fn check_reply<'a>(
    blocks: &'a [Value],
    prefix: PromptPrefix,
    calls: &mut CallMatcher<'a>,
) -> RuleResult {
    calls.check_answered()?;
    require!(!blocks.last().is_some_and(is_thinking), "a reply must not end in thinking");
    check_signatures(blocks.iter().filter(|block| is_thinking(block)), "thinking", prefix)?;
    for block in blocks {
        if is_thinking(block) {
            check_fields(block, "type thinking signature data")?;
        } else if block["type"] == "tool_use" {
            check_fields(block, "type id name input cache_control")?;
            check_tool_name(&block["name"])?;
            require!(block["input"].is_object(), "`input` must be a JSON object");
            calls.open(text(&block["id"]), true)?;
        } else {
            check_text(block)?;
        }
    }
    Ok(())
}

fn check_content(block: &Value) -> RuleResult {
    match text(&block["type"]) {
        "image" | "document" => files::check_block(block),
        _ => check_text(block),
    }
}

fn check_text(block: &Value) -> RuleResult {
    require!(block["type"] == "text", "a block of type {} cannot stand here", block["type"]);
    require!(!is_blank(&block["text"]), "text must not be blank");
    check_fields(block, "type text cache_control")
}

fn is_thinking(block: &Value) -> bool {
    matches!(text(&block["type"]), "thinking" | "redacted_thinking")
}

fn check_budget(json: &Value, messages: &[Value]) -> RuleResult {
    let budget = json["thinking"]["budget_tokens"].as_u64();
    require!(budget >= Some(1024) && budget < json["max_tokens"].as_u64(), "invalid budget");
    // Claude treats a whole tool loop as one reply, which must begin with a thinking block.
    let mut start = None;
    for reply in messages.iter().filter(|message| message["role"] == "assistant") {
        let blocks = items(&reply["content"]);
        let goes_on = blocks.iter().any(|block| block["type"] == "tool_use");
        start = start.or(blocks.first()).filter(|_| goes_on);
    }
    require!(start.is_none_or(is_thinking), "a tool loop must begin with its thinking");
    Ok(())
}
