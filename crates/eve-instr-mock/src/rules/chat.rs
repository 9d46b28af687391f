//! The rules of Chat Completions, and those that the gateway adds.

use serde_json::Value;

use super::{
    CallMatcher, RuleResult, check_breakpoints, check_ends, check_fields, check_history,
    check_signatures, check_tool_name, check_tools, files, is_blank, schemas,
};
use crate::{
    Api, Request,
    prefix::{PromptPrefix, PromptPrefixes},
    request::{items, text},
};

const FIELDS: &str = "model messages tools stream temperature top_p tool_choice response_format";

/// The fields that the request's provider accepts in addition to `FIELDS`.
fn own_fields(request: &Request) -> &'static str {
    match request.provider {
        _ if request.api == Api::Gateway => {
            "stream_options max_tokens max_completion_tokens reasoning providerOptions"
        }
        "deepseek" => "stream_options max_tokens reasoning_effort thinking user_id",
        "google" => "stream_options max_tokens reasoning_effort service_tier extra_body",
        "groq" => {
            "stream_options max_tokens reasoning_effort reasoning_format parallel_tool_calls user \
             service_tier"
        }
        "mistral" => {
            "max_tokens reasoning_effort safe_prompt document_image_limit document_page_limit \
             parallel_tool_calls prompt_cache_key"
        }
        "openrouter" => "stream_options max_tokens reasoning provider cache_control user",
        "xai" => "stream_options max_completion_tokens reasoning_effort parallel_tool_calls user",
        _ => {
            "stream_options max_tokens max_completion_tokens reasoning_effort prompt_cache_key \
             service_tier metadata parallel_tool_calls user verbosity"
        }
    }
}

pub(super) fn check(request: &Request, prefixes: &PromptPrefixes) -> RuleResult {
    let (json, gateway) = (&request.json, request.api == Api::Gateway);
    check_fields(json, &format!("{FIELDS} {}", own_fields(request)))?;
    check_fields(&json["extra_body"]["google"], "thinking_config cached_content")?;
    let has_tools = request.has_tools();
    require!(has_tools || json["parallel_tool_calls"].is_null(), "parallel calls need `tools`");
    check_breakpoints(request, prefixes)?;
    require!(!gateway || request.model().contains('/'), "`model` must be `creator/model`");
    let tools = items(&json["tools"]);
    require!(!has_tools || !tools.is_empty(), "`tools` is empty");
    require!(tools.iter().all(|tool| tool["type"] == "function"), "a tool has no `type`");
    check_tools(tools.iter().map(|tool| &tool["function"]), "parameters")?;

    if let Some(format) = json["response_format"].get("json_schema") {
        schemas::check_named(format)?;
        if request.is_relayed_to_anthropic() {
            schemas::check_for_claude_reply(&format["schema"])?;
        }
        let is_exclusive = request.provider == "groq" || request.model().contains("gemini-2");
        require!(!(is_exclusive && has_tools), "a reply schema cannot be used beside tools");
    }

    if request.is_relayed_to_anthropic() {
        check_ends(request.history().iter().filter(|message| message["role"] != "system"))?;
        let mut inputs = tools.iter().map(|tool| &tool["function"]["parameters"]);
        inputs.try_for_each(schemas::check_names_for_claude)?;
    }
    check_history(request, |index, message, calls| {
        check_message(request, message, index, prefixes.before_message(index), calls)
    })
}

fn check_message<'a>(
    request: &Request,
    message: &'a Value,
    index: usize,
    prefix: PromptPrefix,
    calls: &mut CallMatcher<'a>,
) -> RuleResult {
    let (role, content) = (text(&message["role"]), &message["content"]);
    let only_calls = content.is_null() && !items(&message["tool_calls"]).is_empty();
    let takes_breakpoints = request.provider == "openrouter";
    let marks = if takes_breakpoints { " cache_control" } else { "" };
    let may_have_parts = role == "user" || (role == "system" && takes_breakpoints);
    let has_parts = may_have_parts && !items(content).is_empty();
    items(content).iter().try_for_each(|part| check_part(part, marks))?;
    require!(content.is_string() || has_parts || only_calls, "`content` must be a string");
    if role == "tool" {
        check_fields(message, &format!("role content tool_call_id{marks}"))?;
        return calls.answer(text(&message["tool_call_id"]));
    }
    calls.check_answered()?;
    let blank = is_blank(content) && !only_calls && !has_parts;
    require!(!(blank && request.is_relayed_to_anthropic()), "text must not be blank");
    if role == "assistant" {
        return check_reply(request, message, prefix, calls);
    }
    require!(matches!(role, "system" | "user"), "unknown role `{role}`");
    require!(role == "user" || index == 0, "a system message must come first");
    check_fields(message, "role content")
}

fn check_part(part: &Value, more_fields: &str) -> RuleResult {
    match text(&part["type"]) {
        "text" => check_fields(part, &format!("type text{more_fields}")),
        "image_url" => files::check_image_url(&part["image_url"]["url"]),
        "file" => files::check_named_pdf(&part["file"]),
        other => Err(format!("unknown part `{other}`")),
    }
}

fn check_reply<'a>(
    request: &Request,
    message: &'a Value,
    prefix: PromptPrefix,
    calls: &mut CallMatcher<'a>,
) -> RuleResult {
    let more = if request.is_relayed() { "reasoning_details" } else { "reasoning_content" };
    check_fields(message, &format!("role content tool_calls {more}"))?;
    let asked = items(&message["tool_calls"]);
    require!(message["tool_calls"].is_null() || !asked.is_empty(), "`tool_calls` is empty");
    for call in asked {
        require!(call["type"] == "function", "a call has no `type`");
        check_tool_name(&call["function"]["name"])?;
        let arguments = serde_json::from_str::<Value>(text(&call["function"]["arguments"]));
        require!(arguments.is_ok_and(|it| it.is_object()), "`arguments` must be a JSON object");
        calls.open(text(&call["id"]), request.is_relayed_to_anthropic())?;
    }
    if !request.is_relayed_to_anthropic() {
        return Ok(());
    }
    check_signatures(items(&message["reasoning_details"]).iter(), "text", prefix)
}
