//! The rules of OpenAI Responses, for a stateless client (`store: false`).

use serde_json::Value;

use super::{
    CallMatcher, RuleResult, check_fields, check_history, check_tool_name, check_tools, files,
    schemas,
};
use crate::{
    Request,
    prefix::seal,
    request::{items, text},
};

const FIELDS: &str = "model stream store include instructions input tools tool_choice reasoning \
    text temperature top_p max_output_tokens prompt_cache_key service_tier metadata \
    parallel_tool_calls user";

pub(super) fn check(request: &Request) -> RuleResult {
    let json = &request.json;
    check_fields(json, FIELDS)?;
    require!(json["store"] == false, "`store` must be false for this server");
    let limit = json["max_output_tokens"].as_u64();
    require!(limit.is_none_or(|limit| limit >= 16), "`max_output_tokens` must be 16 or more");
    check_tools(items(&json["tools"]).iter(), "parameters")?;
    for tool in items(&json["tools"]) {
        require!(
            tool["type"] == "function" && tool["strict"] == false,
            "a tool must not be strict"
        );
        schemas::check_for_openai(&tool["parameters"])?;
    }
    for allowed in items(&json["tool_choice"]["tools"]) {
        let is_offered = items(&json["tools"]).iter().any(|tool| tool["name"] == allowed["name"]);
        require!(is_offered, "the allowed tool {} is not among `tools`", allowed["name"]);
    }
    if let Some(format) = json["text"].get("format") {
        check_fields(format, "type name schema strict")?;
        schemas::check_named(format)?;
    }
    check_history(request, |index, item, calls| {
        check_item(request, item, request.history().get(index + 1), calls)
    })
}

fn check_item<'a>(
    request: &Request,
    item: &'a Value,
    next: Option<&Value>,
    calls: &mut CallMatcher<'a>,
) -> RuleResult {
    match item["type"].as_str().unwrap_or("message") {
        "message" => {
            check_fields(item, "type role content phase")?;
            if item["role"] != "assistant" {
                calls.check_answered()?;
            }
            check_content(&item["content"])
        }
        "function_call" => {
            check_fields(item, "type call_id name arguments")?;
            check_tool_name(&item["name"])?;
            calls.open(text(&item["call_id"]), false)
        }
        "function_call_output" => {
            check_fields(item, "type call_id output")?;
            calls.answer(text(&item["call_id"]))?;
            check_content(&item["output"])
        }
        "reasoning" => {
            check_fields(item, "type id summary encrypted_content")?;
            require!(item["summary"].is_array(), "`summary` is required");
            let sealed = seal(request.model(), text(&item["id"]));
            require!(item["encrypted_content"] == sealed, "reasoning cannot be decrypted");
            let goes_on = next.is_some_and(|next| next["role"] != "user");
            require!(goes_on, "reasoning lacks the item that followed it");
            Ok(())
        }
        other => Err(format!("unknown item `{other}`")),
    }
}

fn check_content(content: &Value) -> RuleResult {
    require!(content.is_string() || content.is_array(), "content must be text or a list");
    items(content).iter().try_for_each(|part| match text(&part["type"]) {
        "input_text" => check_fields(part, "type text"),
        "input_image" => files::check_image_url(&part["image_url"]),
        "input_file" => files::check_named_pdf(part),
        other => Err(format!("unknown part `{other}`")),
    })
}
