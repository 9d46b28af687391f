//! Claude's limits on schemas, and the AI SDK's options for Claude.

use std::sync::Arc;

use eve_instr_mock::Api;
use eve_instr_model::{CallOptions, Prompt, ToolChoice, ToolSpec};
use eve_instr_providers::ModelFacts;
use serde_json::{Value, json};

use crate::{
    client::Client,
    prompts::{agent, user},
};

fn with_options(options: &Value) -> Prompt {
    let mut prompt = agent([user("Hi")]);
    prompt.options.model_options = Some(json!({ "providerOptions": options }).into());
    prompt
}

fn object(properties: &Value) -> Value {
    json!({ "type": "object", "properties": properties })
}

#[tokio::test]
async fn a_reply_schema_that_claude_cannot_express_is_asked_for_in_words() {
    let number = json!({ "type": "number" });
    let field = |schema| object(&json!({ "a": schema }));
    let optional = |count| object(&(0..count).map(|n| (format!("p{n}"), number.clone())).collect());
    let with_definition = |definition| {
        let mut schema = field(json!({ "$ref": "#/$defs/d" }));
        schema["$defs"] = json!({ "d": definition });
        schema
    };
    let cases = [
        (field(json!({ "type": "array", "items": { "anyOf": [number, { "const": 1 }] } })), true),
        (with_definition(field(number.clone())), true),
        (optional(10), true),
        (optional(11), false),
        (field(json!({ "type": "object", "additionalProperties": number })), false),
        (field(json!({ "type": "object", "patternProperties": { "^a": number } })), false),
        (field(json!({ "type": "object" })), false),
        (field(object(&json!({}))), false),
        (field(json!({})), false),
        (field(json!({ "$ref": "#" })), false),
        (with_definition(field(json!({ "$ref": "#/$defs/d" }))), false),
        (json!({ "allOf": [field(number.clone()), object(&json!({ "b": number }))] }), false),
        (json!({ "type": "object", "properties": { "a": number }, "required": ["b"] }), false),
        (object(&json!({ "$top": number })), false),
    ];
    for api in [Api::Messages, Api::Gateway] {
        let client = Client::new(api);
        for (schema, is_native) in &cases {
            let options = CallOptions::default().reply_schema(schema.clone());
            let body = client.sent(&Prompt { options, ..agent([user("Hi")]) }).await.to_string();
            let sent = (body.contains("\"json_schema\""), body.contains("this JSON Schema"));
            assert_eq!(sent, (*is_native, !is_native), "{schema}");
        }
    }
}

#[tokio::test]
async fn a_property_whose_name_claude_refuses_is_put_in_words() {
    let mut schema = object(&json!({
        "$top": { "type": "integer" },
        "page": object(&json!({ "size[]": true })),
    }));
    (schema["required"], schema["additionalProperties"]) = (json!(["$top", "page"]), json!(false));
    let tools = Arc::<[_]>::from([ToolSpec::new("files", "Lists.", schema.clone())]).into();
    let prompt = Prompt { tools, ..agent([user("Hi")]) };
    Client::new(Api::Gateway).sent(&prompt).await;
    let mut page = object(&json!({}));
    page["description"] = json!(r#"Must fit: {"properties":{"size[]":true}}"#);
    let expected = json!({
        "type": "object",
        "properties": { "page": page },
        "required": ["page"],
        "description": r#"Must fit: {"properties":{"$top":{"type":"integer"}},"required":["$top"]}"#,
    });
    assert_eq!(
        Client::new(Api::Messages).sent(&prompt).await["tools"][0]["input_schema"],
        expected
    );
    let for_others = Client::of_model(Api::Responses, "gpt-5.6").sent(&prompt).await;
    assert_eq!(for_others["tools"][0]["parameters"], schema);
}

#[tokio::test]
async fn an_option_is_sent_in_its_place_with_the_beta_that_it_needs() {
    let mut prompt = with_options(&json!({ "anthropic": {
        "taskBudget": { "type": "tokens", "total": 50_000 },
        "contextManagement": { "edits": [{ "type": "clear_tool_uses_20250919", "clearToolInputs": true }] },
        "mcpServers": [{ "type": "url", "name": "docs", "url": "https://docs.invalid/mcp" }],
        "thinking": { "type": "adaptive", "blockBinding": { "prefixMismatchBehavior": "drop_block" } },
        "speed": "fast",
        "fallbacks": "default",
        "midConversationSystemMessages": false,
        "anthropicBeta": ["from-agent"],
    } }));
    prompt.options = prompt.options.header("anthropic-beta", "from-program");
    let client = Client::new(Api::Messages);
    let body = client.sent(&prompt).await;
    assert_eq!(body["output_config"]["task_budget"]["total"], 50_000);
    assert_eq!(body["context_management"]["edits"][0]["clear_tool_inputs"], true);
    assert_eq!(body["thinking"]["block_binding"]["prefix_mismatch_behavior"], "drop_block");
    let betas = &client.mock.requests()[0].headers["anthropic-beta"];
    assert!(betas.starts_with("from-program,from-agent,"), "{betas}");
}

#[tokio::test]
async fn a_thinking_mode_that_the_model_lacks_becomes_one_that_it_has() {
    let cases = [
        ("claude-opus-5.5", "disabled", json!([null, "max"])),
        ("claude-opus-5", "disabled", json!(["disabled", "high"])),
        ("claude-sonnet-5", "disabled", json!(["disabled", "max"])),
        ("claude-sonnet-5", "enabled", json!(["adaptive", "max"])),
        ("claude-sonnet-4.6", "enabled", json!(["enabled", "max"])),
        ("claude-sonnet-5.5", "between_tools", json!(["between_tools", "high"])),
        ("claude-opus-5.5", "between_tools", json!(["adaptive", "max"])),
    ];
    for (model, mode, expected) in cases {
        let options = json!({ "anthropic": { "thinking": { "type": mode }, "effort": "max" } });
        let body = Client::of_model(Api::Messages, model).sent(&with_options(&options)).await;
        let sent = json!([body["thinking"]["type"], body["output_config"]["effort"]]);
        assert_eq!(sent, expected, "{model} {mode}");
    }
}

#[tokio::test]
async fn thinking_stays_off_when_a_call_is_forced() {
    let mut prompt = with_options(&json!({ "anthropic": { "thinking": { "type": "disabled" } } }));
    prompt.options.tool_choice = Some(ToolChoice::Required);
    let body = Client::of_model(Api::Messages, "claude-sonnet-5").sent(&prompt).await;
    assert_eq!(body["thinking"]["type"], "disabled");
}

#[tokio::test]
async fn the_lowest_limit_on_a_reply_binds_the_request_its_thinking_and_the_window() {
    let thinking = json!({ "type": "enabled", "budgetTokens": 8000 });
    let mut prompt =
        with_options(&json!({ "anthropic": { "thinking": thinking, "max_tokens": 4000 } }));
    prompt.options.max_output_tokens = Some(30_000);
    let client = Client::of_model(Api::Messages, "claude-sonnet-4.5");
    let body = client.sent(&prompt).await;
    assert_eq!(json!([body["max_tokens"], body["thinking"]["budget_tokens"]]), json!([4000, 2000]));
    let facts = ModelFacts::with_options(client.model.profile(), &prompt.options);
    assert_eq!(facts.reply_limit, Some(4000));
}
