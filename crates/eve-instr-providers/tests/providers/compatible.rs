//! Servers that speak Chat Completions in their own way.

use eve_instr_mock::{Api, Reply as Script};
use eve_instr_model::{FailureKind, ToolOutput};
use serde_json::json;

use crate::{
    client::{Client, failure},
    prompts::{agent, call, reply, result, text, user},
};

async fn parts(deltas: &[&str]) -> Vec<eve_instr_model::Part> {
    let events = deltas.iter().map(|delta| format!(r#"{{"choices":[{{"delta":{delta}}}]}}"#));
    let script = Script::events(events.chain(["[DONE]".into()]));
    Client::once(Api::Chat).hello([script]).await.unwrap().parts
}

#[tokio::test]
async fn content_may_be_a_list_and_arguments_an_object() {
    let deltas = [
        r#"{"content":[{"type":"thinking","thinking":[{"type":"text","text":"Hm."}]}]}"#,
        r#"{"content":[{"type":"text","text":"Hel"}]}"#,
        r#"{"content":"lo","tool_calls":[{"id":"a","function":{"name":"f","arguments":{"z":1}}}]}"#,
    ];
    assert_eq!(parts(&deltas).await, [text("Hello"), call("a", "f", r#"{"z":1}"#)]);
}

#[tokio::test]
async fn a_character_may_be_split_between_events() {
    let deltas =
        [r#"{"content":"a\ud83d"}"#, r#"{"content":"\ude00\uD83D\uDE00 \\ud83d \ud83d!"}"#];
    assert_eq!(parts(&deltas).await, [text("a😀😀 \\ud83d \u{fffd}!")]);
}

#[tokio::test]
async fn groq_has_its_usage_in_a_field_of_its_own() {
    let last = json!({
        "choices": [{ "delta": { "content": "Hi" }, "finish_reason": "stop" }],
        "x_groq": { "usage": { "prompt_tokens": 9, "completion_tokens": 1 } },
    });
    let answer = Client::once(Api::Chat).hello([Script::events([last])]).await.unwrap();
    assert_eq!(answer.usage.unwrap().input, 9);
}

#[tokio::test]
async fn roles_alternate_once_user_messages_are_merged() {
    let client = Client::of_model(Api::Chat, "gemma-3");
    let mut prompt = agent([
        reply([text("Welcome.")]),
        user("Gold plan."),
        user("Hi"),
        reply([call("a", "look", "{}")]),
        result("a", ToolOutput::ok("here")),
        user("More"),
    ]);
    assert_eq!(failure(client.stream(&prompt).await.0).kind, FailureKind::RolesMustAlternate);
    prompt.options.merge_user_messages = true;
    let body = client.sent(&prompt).await;
    let roles =
        body["messages"].as_array().unwrap().iter().map(|it| &it["role"].as_str().unwrap()[..1]);
    assert_eq!(roles.collect::<String>(), "suauatau");
    assert_eq!(body["messages"][3]["content"], "Gold plan.\n\nHi");
}
