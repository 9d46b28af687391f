//! The server accepts good requests, and refuses each kind of bad one for the right reason.
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpStream},
    sync::Barrier,
};

use eve_instr_mock::{MockModel, Reply};
use serde_json::{Value, json};

const CHAT: &str = "/v1/chat/completions";
const GATEWAY: &str = "/gateway/v1/chat/completions";
const MESSAGES: &str = "/v1/messages";
const HEADERS: &str = "content-type: application/json\r\nanthropic-version: 2023-06-01\r\n";

fn send(mock: &MockModel, path: &str, headers: &str, body: &Value) -> TcpStream {
    let mut stream = TcpStream::connect(mock.address()).unwrap();
    let body = body.to_string();
    let length = body.len();
    let request =
        format!("POST {path} HTTP/1.1\r\n{headers}content-length: {length}\r\n\r\n{body}");
    stream.write_all(request.as_bytes()).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    stream
}

fn receive(mut stream: TcpStream) -> String {
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

fn post(mock: &MockModel, path: &str, body: &Value) -> String {
    receive(send(mock, path, HEADERS, body))
}

/// The value at `pointer` in the first event that has one.
fn found(response: &str, pointer: &str) -> Value {
    let events = response.lines().filter_map(|line| line.strip_prefix("data: "));
    let mut events = events.filter_map(|data| serde_json::from_str::<Value>(data).ok());
    events.find_map(|event| event.pointer(pointer).cloned()).unwrap()
}

/// Checks that `good` is accepted, and refused once the value at a case's pointer is set.
fn check(mock: &MockModel, path: &str, good: &Value, cases: &[(&str, Value, &str)]) {
    let response = post(mock, path, good);
    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    for (pointer, value, reason) in cases {
        let mut bad = good.clone();
        let (parent, field) = pointer.rsplit_once('/').unwrap();
        let parent = bad.pointer_mut(parent).unwrap();
        match field.parse::<usize>() {
            Ok(index) => parent[index] = value.clone(),
            Err(_) => parent[field] = value.clone(),
        }
        let response = post(mock, path, &bad);
        assert!(response.starts_with("HTTP/1.1 400"), "{pointer} was accepted");
        assert!(response.contains(reason), "{pointer}: {response}");
    }
}

fn said(role: &str, text: &str) -> Value {
    json!({ "role": role, "content": text })
}

fn block(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn marked(text: &str) -> Value {
    json!({ "type": "text", "text": text, "cache_control": { "type": "ephemeral" } })
}

fn chat(model: &str) -> Value {
    let function = json!({ "name": "t", "arguments": "{}" });
    let call = json!({ "id": "a", "type": "function", "function": function });
    let tool = json!({ "name": "t", "parameters": { "type": "object" } });
    json!({
        "model": model, "stream": true, "stream_options": { "include_usage": true },
        "tools": [{ "type": "function", "function": tool }],
        "messages": [
            said("system", "s"),
            said("user", "u"),
            { "role": "assistant", "content": null, "tool_calls": [call] },
            { "role": "tool", "tool_call_id": "a", "content": "" },
            said("user", "v"),
        ],
    })
}

fn messages(messages: Value) -> Value {
    json!({
        "model": "claude", "stream": true, "max_tokens": 2000,
        "system": [block("s")], "messages": messages,
    })
}

#[test]
fn chat_completions() {
    let cases = [
        ("/max_tokens", json!(5), "unknown field `max_tokens`"),
        ("/providerOptions", json!({}), "unknown field"),
        ("/stream", json!(false), "`stream`"),
        ("/messages", json!([]), "must not be empty"),
        ("/tools", json!([]), "`tools` is empty"),
        ("/tools/0/function/name", json!("a.b"), "invalid tool name"),
        ("/tools/0/function/parameters", json!({}), "must describe an object"),
        ("/messages/1/role", json!("system"), "must come first"),
        ("/messages/1/role", json!("robot"), "unknown role"),
        ("/messages/2", said("assistant", "x"), "follows no such call"),
        ("/messages/2/tool_calls", json!([]), "must be a string"),
        ("/messages/2/reasoning_details", json!([]), "unknown field"),
        ("/messages/2/tool_calls/0/id", json!("a".repeat(41)), "invalid call id"),
        ("/messages/2/tool_calls/0/function/arguments", json!("{"), "JSON object"),
        ("/messages/3", said("user", "x"), "not followed by their results"),
    ];
    check(&MockModel::builder().start().unwrap(), CHAT, &chat("gpt"), &cases);
}

#[test]
fn gateway() {
    let forged = json!([{ "type": "reasoning.text", "text": "x", "signature": "y" }]);
    let cases = [
        ("/model", json!("claude"), "creator/model"),
        ("/reasoning_effort", json!("low"), "unknown field"),
        ("/messages/1/content", json!(" "), "blank"),
        ("/messages/1/role", json!("assistant"), "first message"),
        ("/messages/4/role", json!("assistant"), "last message"),
        ("/messages/2/tool_calls/0/id", json!("a:0"), "invalid call id"),
        ("/messages/2/reasoning_details", forged, "invalid signature"),
    ];
    check(&MockModel::builder().start().unwrap(), GATEWAY, &chat("anthropic/claude"), &cases);
}

#[test]
fn anthropic_messages() {
    let call = |id| json!({ "type": "tool_use", "id": id, "name": "t", "input": {} });
    let result = |id| json!({ "type": "tool_result", "tool_use_id": id });
    let good = messages(json!([
        { "role": "user", "content": [marked("1"), marked("2"), marked("3"), marked("4")] },
        { "role": "assistant", "content": [call("a"), call("b")] },
        { "role": "user", "content": [result("a"), result("b"), block("u")] },
        said("user", "v"),
    ]));
    let cases = [
        ("/max_tokens", Value::Null, "`max_tokens` is required"),
        ("/model", json!("claude-sonnet-4.5"), "spelled as at the gateway"),
        ("/system/0", marked("s"), "5 breakpoints"),
        ("/cache_control", json!({ "type": "ephemeral" }), "5 breakpoints"),
        ("/system/0", block(""), "blank"),
        ("/thinking", json!({ "type": "enabled", "budget_tokens": 2000 }), "invalid budget"),
        ("/thinking", json!({ "type": "enabled", "budget_tokens": 1024 }), "must begin with"),
        ("/messages/0/role", json!("assistant"), "first message"),
        ("/messages/3/role", json!("assistant"), "last message"),
        ("/messages/3/role", json!("system"), "unknown role"),
        ("/messages/3/content", json!([]), "blank"),
        ("/messages/2/content/2", block("\n"), "blank"),
        ("/messages/1/content/1/id", json!("a"), "repeated"),
        ("/messages/1/content/1/id", json!("b.1"), "invalid call id"),
        ("/messages/1/content/1/input", json!("x"), "JSON object"),
        ("/messages/2/content/0", block("x"), "not followed by their results"),
        ("/messages/2/content/2", result("c"), "follows no such call"),
        ("/messages/2/content/0/is_error", json!(true), "needs `content`"),
    ];
    check(&MockModel::builder().start().unwrap(), MESSAGES, &good, &cases);
}

#[test]
fn thinking_is_bound_to_its_text_model_and_prefix() {
    let mock = MockModel::builder().start().unwrap();
    mock.script([Reply::thinking("hm").and_text("a")]);
    let response = post(&mock, MESSAGES, &messages(json!([said("user", "u")])));
    let signature = found(&response, "/delta/signature");
    let thinking = json!({ "type": "thinking", "thinking": "hm", "signature": signature });
    let reply = json!({ "role": "assistant", "content": [thinking, block("a")] });
    let good = messages(json!([said("user", "u"), reply, said("user", "v")]));
    let tools = json!([{ "name": "t", "input_schema": { "type": "object" } }]);
    let cases = [
        ("/model", json!("other"), "invalid signature"),
        ("/tools", tools, "invalid signature"),
        ("/system/0/text", json!("changed"), "invalid signature"),
        ("/messages/0/content", json!("changed"), "invalid signature"),
        ("/messages/1/content/0/thinking", json!("changed"), "invalid signature"),
        ("/messages/1/content", json!([thinking]), "must not end in thinking"),
    ];
    check(&mock, MESSAGES, &good, &cases);
}

#[test]
fn headers() {
    let mock = MockModel::builder().key("k").start().unwrap();
    let (chat, messages) = (chat("gpt"), messages(json!([said("user", "u")])));
    let cases = [
        (CHAT, &chat, format!("{HEADERS}authorization: Bearer k\r\n"), "200"),
        (CHAT, &chat, format!("{HEADERS}authorization: Bearer j\r\n"), "401"),
        (CHAT, &chat, HEADERS.into(), "401"),
        (MESSAGES, &messages, format!("{HEADERS}x-api-key: k\r\n"), "200"),
        (MESSAGES, &messages, format!("{HEADERS}authorization: Bearer k\r\n"), "401"),
        (MESSAGES, &messages, "content-type: application/json\r\nx-api-key: k\r\n".into(), "400"),
        ("/v1/embeddings", &chat, HEADERS.into(), "404"),
    ];
    for (path, body, headers, status) in cases {
        let response = receive(send(&mock, path, &headers, body));
        assert!(response.starts_with(&format!("HTTP/1.1 {status}")), "{headers}{response}");
    }
    assert_eq!(mock.refusals().len(), 5);
}

#[test]
fn a_breakpoint_looks_back_twenty_blocks() {
    for (added, hits) in [(19, true), (20, false)] {
        let mock = MockModel::builder().min_cached_tokens(0).start().unwrap();
        let ask = |content| messages(json!([{ "role": "user", "content": content }]));
        post(&mock, MESSAGES, &ask(vec![marked("x")]));
        let longer = [vec![block("x"); added], vec![marked("x")]].concat();
        let usage = found(&post(&mock, MESSAGES, &ask(longer)), "/message/usage");
        assert_eq!(usage["cache_read_input_tokens"] != 0, hits, "{added}");
    }
}

#[test]
fn the_gateway_caches_for_anthropic_only_when_asked() {
    for (options, hits) in [(json!({ "gateway": { "caching": "auto" } }), true), (json!({}), false)]
    {
        let mock = MockModel::builder().min_cached_tokens(0).start().unwrap();
        let mut body = chat("anthropic/claude");
        body["providerOptions"] = options;
        post(&mock, GATEWAY, &body);
        let usage = found(&post(&mock, GATEWAY, &body), "/usage/prompt_tokens_details");
        assert_eq!(usage["cached_tokens"] != 0, hits);
    }
}

#[test]
fn connections_are_served_side_by_side() {
    // Both ends of each must fit a default limit of 256 descriptors.
    const CLIENTS: usize = 64;
    let all_in = Barrier::new(CLIENTS);
    let builder = MockModel::builder().without_recording().replies(move |request| {
        all_in.wait();
        Reply::text(request.last_text())
    });
    let mock = builder.start().unwrap();
    let streams: Vec<_> = (0..CLIENTS).map(|_| send(&mock, CHAT, HEADERS, &chat("gpt"))).collect();
    assert!(streams.into_iter().map(receive).all(|response| response.contains(r#""content":"v""#)));
    assert_eq!((mock.calls(), mock.requests().len()), (CLIENTS, 0));
}

#[test]
fn responses() {
    let image = json!({ "type": "input_image", "image_url": "data:image/png;base64,AA==" });
    let schema = json!({ "type": "object", "properties": { "n": {} } });
    let good = json!({
        "model": "gpt-5.6", "stream": true, "store": false, "reasoning": { "effort": "low" },
        "tools": [{ "type": "function", "name": "t", "parameters": schema, "strict": false }],
        "text": { "format": { "type": "json_schema", "name": "r", "schema": schema } },
        "input": [
            said("user", "u"),
            { "type": "reasoning", "id": "r", "summary": [], "encrypted_content": "sealed-gpt-5.6-r" },
            { "type": "function_call", "call_id": "a", "name": "t", "arguments": "{}" },
            { "type": "function_call_output", "call_id": "a", "output": [image] },
        ],
    });
    let cases = [
        ("/store", json!(true), "`store`"),
        ("/temperature", json!(1), "samples only"),
        ("/reasoning/effort", json!("minimal"), "no effort"),
        ("/tools/0/strict", json!(null), "strict"),
        ("/tools/0/parameters/oneOf", json!([]), "at its root"),
        ("/tools/0/parameters/propertyNames", json!({}), "`propertyNames`"),
        ("/text/format/strict", json!(true), "`n` is optional"),
        ("/input/1/encrypted_content", json!("other"), "decrypted"),
        ("/input/2", said("user", "v"), "the item that followed"),
        ("/input/3", said("user", "v"), "not followed by their results"),
        ("/input/3/output/0/image_url", json!("AA=="), "`data:` URL"),
    ];
    check(&MockModel::builder().start().unwrap(), "/v1/responses", &good, &cases);
}

#[test]
fn a_model_s_name_turns_on_its_own_rules() {
    let cases = [
        ("/model", json!("gpt-5.6"), "/v1/responses"),
        ("/model", json!("deepseek-v4-pro"), "`reasoning_content` is missing"),
        ("/model", json!("gemini-3-pro"), "no thought signature"),
        ("/model", json!("mistral-large"), "nine letters or digits"),
    ];
    check(&MockModel::builder().start().unwrap(), CHAT, &chat("gpt"), &cases);
}

#[test]
fn each_provider_of_chat_completions_has_its_own_rules() {
    let mock = MockModel::builder().start().unwrap();
    let reply = json!({ "type": "json_schema", "json_schema": { "name": "r", "schema": {} } });
    let effort = |level: &str| ("/reasoning_effort", json!(level), "has no effort");
    let odd_name = ("/tools/0/function/parameters/properties", json!({ "$top": {} }), "`$top`");
    let cases = [
        ("deepseek", "deepseek-v4-pro", effort("none")),
        ("google", "gemini-2.5-pro", effort("none")),
        ("google", "gemini-2.5-pro", ("/response_format", reply.clone(), "beside tools")),
        ("groq", "openai/gpt-oss-120b", effort("minimal")),
        ("groq", "openai/gpt-oss-120b", ("/response_format", reply, "beside tools")),
        ("mistral", "mistral-large-latest", effort("low")),
        ("mistral", "mistral-large-latest", ("/providerOptions", json!({}), "unknown field")),
        ("openrouter", "anthropic/claude", odd_name),
        ("xai", "grok-4.7", effort("none")),
    ];
    for (provider, model, case) in cases {
        let function = json!({ "name": "t", "parameters": { "type": "object" } });
        let good = json!({
            "model": model, "stream": true, "messages": [said("user", "u")],
            "tools": [{ "type": "function", "function": function }],
        });
        check(&mock, &format!("/{provider}/v1/chat/completions"), &good, &[case]);
    }
}

#[test]
fn claude_s_betas_schemas_and_thinking_modes() {
    let closed = json!({ "type": "object", "properties": {}, "additionalProperties": false });
    let good = json!({
        "model": "claude-opus-5-5", "stream": true, "max_tokens": 9_000,
        "messages": [said("user", "u")],
        "tools": [{ "name": "t", "input_schema": { "type": "object" } }],
        "output_config": { "format": { "type": "json_schema", "schema": closed } },
    });
    let optional = Value::from_iter((0..25).map(|n| (format!("p{n}"), json!({ "type": "null" }))));
    let properties = "/output_config/format/schema/properties";
    let cases = [
        ("/task_budget", json!({}), "unknown field"),
        ("/output_config/task_budget", json!({}), "needs a beta"),
        ("/context_management", json!({}), "needs a beta"),
        ("/thinking", json!({ "type": "disabled" }), "refuses the thinking type"),
        ("/thinking", json!({ "type": "enabled", "budget_tokens": 2_000 }), "refuses the thinking"),
        ("/tools/0/input_schema/properties", json!({ "$top": {} }), "`$top`"),
        (properties, json!({ "next": { "$ref": "#" } }), "recursive"),
        (properties, optional, "too many optional"),
        ("/output_config/format/schema/description", json!("additionalProperties"), "a map"),
    ];
    check(&MockModel::builder().start().unwrap(), MESSAGES, &good, &cases);
}

#[test]
fn openrouter_caches_for_anthropic_only_at_breakpoints() {
    for (content, hits) in [(json!([marked("u")]), true), (json!("u"), false)] {
        let mock = MockModel::builder().min_cached_tokens(0).start().unwrap();
        let body = json!({
            "model": "anthropic/claude", "stream": true, "stream_options": { "include_usage": true },
            "messages": [{ "role": "user", "content": content }],
        });
        let [_, second] = [(); 2].map(|()| post(&mock, "/openrouter/v1/chat/completions", &body));
        assert_eq!(found(&second, "/usage/prompt_tokens_details")["cached_tokens"] != 0, hits);
    }
}
