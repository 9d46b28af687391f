//! The exact bytes of requests. Stored calls are rebuilt by this code, so they must not drift.

use eve_instr_model::{ModelProfile, ToolOutput};
use eve_instr_runtime::{
    Prompt,
    providers::{Route, RouteOptions, request_body},
};
use serde_json::{Value, json};

use crate::prompts::{agent, call, prompt, reply, result, text, user};

fn body(id: &str, reasoning: Option<&str>, prompt: &Prompt) -> String {
    let base_url = id.starts_with("openai/").then(|| "http://localhost/v1".into());
    let options =
        RouteOptions { base_url, reasoning: reasoning.map(Into::into), ..Default::default() };
    let route = Route::choose(id, &options, |_| None).unwrap();
    let stored = serde_json::to_string(route.profile()).unwrap();
    let profile = serde_json::from_str(&stored).unwrap();
    String::from_utf8(request_body(&profile, prompt).unwrap()).unwrap()
}

fn parsed(id: &str, reasoning: Option<&str>, prompt: &Prompt) -> Value {
    serde_json::from_str(&body(id, reasoning, prompt)).unwrap()
}

fn tool_loop() -> Prompt {
    agent([
        user("Gold plan."),
        user("Hi"),
        reply([text("Looking."), call("a", "look", r#"{"z":1, "a":2}"#), call("b", "look", "{}")]),
        result("a", ToolOutput::ok("")),
        result("b", ToolOutput::error("No.")),
        user("Silver plan."),
    ])
}

#[test]
fn chat_completions() {
    let expected = concat!(
        r#"{"model":"gpt-5.5","stream":true,"stream_options":{"include_usage":true},"#,
        r#""reasoning_effort":"low","tools":[{"type":"function","function":"#,
        r#"{"name":"look","description":"Looks.","parameters":{"type":"object"}}}],"messages":["#,
        r#"{"role":"system","content":"Be brief."},{"role":"user","content":"Gold plan."},"#,
        r#"{"role":"user","content":"Hi"},{"role":"assistant","content":"Looking.","tool_calls":["#,
        r#"{"type":"function","id":"a","function":"#,
        r#"{"name":"look","arguments":"{\"z\":1, \"a\":2}"}},"#,
        r#"{"type":"function","id":"b","function":{"name":"look","arguments":"{}"}}]},"#,
        r#"{"role":"tool","tool_call_id":"a","content":""},"#,
        r#"{"role":"tool","tool_call_id":"b","content":"No."},"#,
        r#"{"role":"user","content":"Silver plan."}]}"#,
    );
    assert_eq!(body("openai/gpt-5.5", Some("low"), &tool_loop()), expected);
}

#[test]
fn responses() {
    let expected = concat!(
        r#"{"model":"gpt-5.6","stream":true,"store":false,"#,
        r#""include":["reasoning.encrypted_content"],"reasoning":{"effort":"low"},"tools":["#,
        r#"{"type":"function","name":"look","description":"Looks.","#,
        r#""parameters":{"type":"object"},"strict":false}],"instructions":"Be brief.","input":["#,
        r#"{"type":"message","role":"user","content":"Gold plan."},"#,
        r#"{"type":"message","role":"user","content":"Hi"},"#,
        r#"{"type":"message","role":"assistant","content":"Looking."},"#,
        r#"{"type":"function_call","call_id":"a","name":"look","arguments":"{\"z\":1, \"a\":2}"},"#,
        r#"{"type":"function_call","call_id":"b","name":"look","arguments":"{}"},"#,
        r#"{"type":"function_call_output","call_id":"a","output":""},"#,
        r#"{"type":"function_call_output","call_id":"b","output":"No."},"#,
        r#"{"type":"message","role":"user","content":"Silver plan."}]}"#,
    );
    assert_eq!(body("openai-responses/gpt-5.6", Some("minimal"), &tool_loop()), expected);
}

#[test]
fn an_effort_that_a_gpt_lacks_becomes_the_nearest_that_it_has() {
    let cases = [
        ("gpt-5-mini", "none", Some("minimal")),
        ("gpt-5-2025-08-07", "max", Some("high")),
        ("gpt-5.5", "max", Some("xhigh")),
        ("gpt-5.6-sol", "max", Some("max")),
        ("gpt-5.4-pro", "low", Some("medium")),
        ("gpt-6-astra", "none", Some("low")),
        ("gpt-6-luna", "none", Some("none")),
        ("o3", "minimal", Some("low")),
        ("gpt-4o-mini", "high", None),
        ("gpt-4.1", "high", None),
        ("gpt-oss-120b", "high", Some("high")),
    ];
    for (model, level, sent) in cases {
        let body = parsed(&format!("openai-responses/{model}"), Some(level), &prompt([]));
        assert_eq!(body["reasoning"]["effort"].as_str(), sent, "{model}");
    }
    assert_eq!(parsed("openai/gpt-5.6", Some("max"), &prompt([]))["reasoning_effort"], "xhigh");
}

#[test]
fn anthropic_messages() {
    let expected = concat!(
        r#"{"model":"claude-opus-5-5","max_tokens":32000,"stream":true,"#,
        r#""thinking":{"type":"adaptive"},"output_config":{"effort":"high"},"tools":["#,
        r#"{"name":"look","description":"Looks.","input_schema":{"type":"object"},MARK}],"#,
        r#""system":[{"type":"text","text":"Be brief.",MARK}],"messages":["#,
        r#"{"role":"user","content":[{"type":"text","text":"Gold plan."}]},"#,
        r#"{"role":"user","content":[{"type":"text","text":"Hi",MARK}]},"#,
        r#"{"role":"assistant","content":[{"type":"text","text":"Looking."},"#,
        r#"{"type":"tool_use","id":"a","name":"look","input":{"z":1, "a":2}},"#,
        r#"{"type":"tool_use","id":"b","name":"look","input":{}}]},"#,
        r#"{"role":"user","content":[{"type":"tool_result","tool_use_id":"a"},"#,
        r#"{"type":"tool_result","tool_use_id":"b","content":"No.","is_error":true}]},"#,
        r#"{"role":"user","content":[{"type":"text","text":"Silver plan.",MARK}]}]}"#,
    );
    let expected = expected.replace("MARK", r#""cache_control":{"type":"ephemeral"}"#);
    assert_eq!(body("anthropic/claude-opus-5.5", Some("high"), &tool_loop()), expected);
}

#[test]
fn gateway() {
    let expected = concat!(
        r#"{"model":"google/gemini-3.5","stream":true,"stream_options":{"include_usage":true},"#,
        r#""reasoning":{"effort":"low"},"providerOptions":{"gateway":{"caching":"auto"}},"#,
        r#""messages":[{"role":"user","content":"Hi"}]}"#,
    );
    assert_eq!(body("gateway/google/gemini-3.5", Some("low"), &prompt([user("Hi")])), expected);
}

#[test]
fn reasoning_is_asked_for_as_each_claude_takes_it() {
    let cases = [
        // (model, level, [max_tokens, thinking, budget, effort])
        ("claude-sonnet-5", "provider-default", json!([32_000, null, null, null])),
        ("claude-sonnet-5", "none", json!([32_000, "adaptive", null, "low"])),
        ("claude-fable-5.1", "xhigh", json!([64_000, "adaptive", null, "xhigh"])),
        ("claude-opus-4.6", "xhigh", json!([64_000, "adaptive", null, "max"])),
        ("claude-opus-4.6", "none", json!([32_000, null, null, null])),
        ("claude-haiku-4-5-20251001", "medium", json!([32_000, "enabled", 8_192, null])),
        ("claude-opus-4-20250514", "max", json!([32_000, "enabled", 24_576, null])),
        ("claude-3-haiku-20240307", "high", json!([4_096, null, null, null])),
    ];
    let fields =
        ["/max_tokens", "/thinking/type", "/thinking/budget_tokens", "/output_config/effort"];
    for (model, level, expected) in cases {
        let body = parsed(&format!("anthropic/{model}"), Some(level), &prompt([user("Hi")]));
        assert_eq!(json!(fields.map(|field| body.pointer(field))), expected, "{model} {level}");
    }
}

#[test]
fn a_repaired_call_keeps_its_text_and_its_own_result() {
    let history = prompt([
        user("Hi"),
        reply([call("a", "look", "{}"), call("f.x:0", "no such", "{oops"), call("a", "look", "")]),
        result("f.x:0", ToolOutput::ok("second")),
        result("a", ToolOutput::ok("first")),
        result("a", ToolOutput::ok("third")),
    ]);
    let messages = &parsed("anthropic/x", None, &history)["messages"];
    let fields = |index: usize, names: &[&str]| -> Value {
        let blocks = messages[index]["content"].as_array().unwrap().iter();
        blocks.map(|block| Value::from_iter(names.iter().map(|name| block[name].clone()))).collect()
    };
    let quoted = json!({ "invalid_arguments": "{oops" });
    assert_eq!(
        fields(1, &["id", "name", "input"]),
        json!([["a", "look", {}], ["call_r1", "no_such", quoted], ["call_r2", "look", {}]]),
    );
    assert_eq!(
        fields(2, &["tool_use_id", "content"]),
        json!([["call_r1", "second"], ["a", "first"], ["call_r2", "third"]]),
    );
}

#[test]
fn other_profiles_have_no_body() {
    let mut foreign = ModelProfile::new("openai/gpt-5.5");
    assert_eq!(request_body(&foreign, &tool_loop()), None);
    foreign.parameters = serde_json::from_str(r#"{"api":"chat","model":"x","top_k":1}"#).unwrap();
    assert_eq!(request_body(&foreign, &tool_loop()), None);
    assert_eq!(request_body(&ModelProfile::new("echo"), &tool_loop()), None);
}
