//! The providers that have a route of their own by Chat Completions, each behind a base URL.

use eve_instr_mock::{MockModel, Reply as Script};
use eve_instr_model::{CallOptions, Prompt, ToolOutput};
use eve_instr_providers::{Route, RouteOptions};
use serde_json::{Value, json};

use crate::{
    client::Client,
    prompts::{agent, call, prompt, reply, result, text, user},
};

/// A client for `direct/ID`, whose mock acts as the provider that `id` starts with.
fn direct(id: &str, reasoning: Option<&str>) -> Client {
    let mock = MockModel::builder().min_cached_tokens(0).start().unwrap();
    let base_url = Some(mock.provider_url(id.split('/').next().unwrap()));
    let options =
        RouteOptions { base_url, reasoning: reasoning.map(Into::into), ..Default::default() };
    let route = Route::choose(&format!("direct/{id}"), &options, |_| None).unwrap();
    Client { model: route.connect().unwrap(), mock }
}

fn with_options(options: &Value, mut prompt: Prompt) -> Prompt {
    prompt.options.model_options = Some(json!({ "providerOptions": options }).into());
    prompt
}

#[tokio::test]
async fn each_level_of_reasoning_becomes_one_that_the_model_has() {
    // What is sent for none, minimal, low, medium, high, xhigh and max.
    let cases = [
        ("mistral/mistral-medium-latest", "none high high high high high high"),
        ("mistral/mistral-large-latest", "- - - - - - -"),
        ("groq/openai/gpt-oss-120b", "low low low medium high high high"),
        ("groq/qwen/qwen3.6-27b", "none - - - - - -"),
        ("groq/llama-3.3-70b-versatile", "- - - - - - -"),
        ("xai/grok-4.20-reasoning", "- - - - - - -"),
        ("xai/grok-4.7", "low low low medium high xhigh xhigh"),
        ("deepseek/deepseek-v4-pro", "- low low high high max max"),
        ("google/gemini-3.8-flash", "low low low medium high high high"),
        ("google/gemini-2.5-pro", "low low low medium high high high"),
        ("google/gemini-2.5-flash", "none minimal low medium high high high"),
    ];
    for (id, expected) in cases {
        let mut sent = Vec::new();
        for level in ["none", "minimal", "low", "medium", "high", "xhigh", "max"] {
            let body = direct(id, Some(level)).sent(&prompt([user("Hi")])).await;
            sent.push(body["reasoning_effort"].as_str().unwrap_or("-").to_owned());
        }
        assert_eq!(sent.join(" "), expected, "{id}");
    }
}

#[tokio::test]
async fn a_provider_s_own_setting_for_thinking_replaces_the_effort() {
    let off = json!({ "type": "disabled" });
    let options = json!({
        "deepseek": { "thinking": off },
        "google": { "thinkingConfig": { "thinkingBudget": 0 } },
    });
    let (plain, set) = (prompt([user("Hi")]), with_options(&options, prompt([user("Hi")])));
    for (level, prompt) in [("none", &plain), ("high", &set)] {
        let body = direct("deepseek/deepseek-v4-pro", Some(level)).sent(prompt).await;
        assert_eq!((&body["thinking"], body.get("reasoning_effort")), (&off, None));
    }
    let body = direct("google/gemini-2.5-flash", Some("high")).sent(&set).await;
    assert_eq!(body["extra_body"]["google"]["thinking_config"]["thinking_budget"], 0);
}

#[tokio::test]
async fn parallel_calls_are_turned_off_only_where_there_are_tools() {
    let options = json!({ "mistral": { "parallelToolCalls": false } });
    for (prompt, sent) in [(agent([user("Hi")]), json!(false)), (prompt([]), Value::Null)] {
        let body = direct("mistral/x", None).sent(&with_options(&options, prompt)).await;
        assert_eq!(body["parallel_tool_calls"], sent);
    }
}

#[tokio::test]
async fn a_schema_is_asked_for_in_words_where_it_cannot_stand_beside_tools() {
    let options = CallOptions::default().reply_schema(json!({ "type": "object" }));
    let cases = [
        ("google/gemini-2.5-flash", false),
        ("groq/openai/gpt-oss-120b", false),
        ("google/gemini-3.8-flash", true),
    ];
    for (id, takes_both) in cases {
        for (prompt, is_native) in [(prompt([user("Hi")]), true), (agent([user("Hi")]), takes_both)]
        {
            let body = direct(id, None).sent(&Prompt { options: options.clone(), ..prompt }).await;
            let in_words = body["messages"][0].to_string().contains("JSON Schema");
            assert_eq!((body["response_format"].is_object(), in_words), (is_native, !is_native));
        }
    }
}

#[tokio::test]
async fn claude_behind_openrouter_reads_the_whole_previous_prompt_from_its_cache() {
    let client = direct("openrouter/anthropic/claude-sonnet-5", None);
    let steps = [
        vec![user("Hi")],
        vec![reply([call("a", "look", "{}")]), result("a", ToolOutput::ok("Here."))],
        [reply([text("Done.")])].into_iter().chain(vec![user("More"); 30]).collect(),
    ];
    let (mut prompt, mut previous) = (agent([]), 0);
    for step in steps {
        step.into_iter().for_each(|message| prompt.messages.push(message));
        let usage = client.stream(&prompt).await.0.unwrap().usage.unwrap();
        assert_eq!(usage.cache_read, Some(previous));
        previous = usage.input;
    }
    let other = direct("openrouter/z-ai/glm-5", None).sent(&prompt).await;
    assert!(!other.to_string().contains("cache_control"));
}

#[tokio::test]
async fn xai_s_reasoning_tokens_count_as_output() {
    let client = direct("xai/grok-4.7", None);
    let script = Script::thinking("x".repeat(400)).and_text("Four");
    assert_eq!(client.hello([script]).await.unwrap().usage.unwrap().output, 101);
}

#[tokio::test]
async fn an_authored_effort_decides_the_switch_for_thinking() {
    for (level, effort, switch) in [("none", "high", "enabled"), ("high", "none", "disabled")] {
        let options = json!({ "deepseek": { "reasoningEffort": effort } });
        let client = direct("deepseek/deepseek-v4-pro", Some(level));
        let body = client.sent(&with_options(&options, prompt([user("Hi")]))).await;
        assert_eq!(body["thinking"]["type"], switch);
    }
}

#[tokio::test]
async fn the_authors_own_names_stay_inside_an_option() {
    let schema = json!({ "type": "object", "properties": { "userName": {} } });
    let format = json!({ "type": "json_schema", "jsonSchema": { "name": "a", "schema": schema } });
    let options =
        json!({ "openrouter": { "responseFormat": format, "metadata": { "userId": "7" } } });
    let route =
        Route::choose("openrouter/a/b", &RouteOptions::default(), |_| Some("key".into())).unwrap();
    let body = eve_instr_providers::request_body(
        route.profile(),
        &with_options(&options, prompt([user("Hi")])),
    );
    let body: Value = serde_json::from_slice(&body.unwrap()).unwrap();
    assert_eq!(body["response_format"]["json_schema"]["schema"], schema);
    assert_eq!(body["metadata"]["userId"], "7");
}
