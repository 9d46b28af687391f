//! Retries, broken streams, overflow, limits and secrets.

use std::time::Duration;

use eve_instr_mock::{Api, MockModel, Reply as Script};
use eve_instr_model::limits::REPLY_BYTES;
use eve_instr_runtime::{ModelError, providers::RouteOptions};
use serde_json::json;

use crate::{
    client::{APIS, Client, KEY},
    prompts::{prompt, text, user},
};

fn at_once(script: Script) -> Script {
    script.header("retry-after-ms", "0")
}

#[tokio::test]
async fn passing_failures_are_retried_with_the_same_bytes() {
    let status = |status| at_once(Script::status(status));
    let quota = r#"{"error":{"code":"insufficient_quota","message":"Pay."}}"#;
    let busy = r#"{"error":{"message":"The maximum context length per minute is used up."}}"#;
    let mut cases = vec![
        (status(400).header("x-should-retry", "true"), true),
        (status(500).header("x-should-retry", "false"), false),
        (Script::status(429).header("retry-after", "121"), false),
        (at_once(Script::raw(429, quota)), false),
        (at_once(Script::raw(429, busy)), true),
        (at_once(Script::raw(502, "<html>Bad Gateway</html>")), true),
    ];
    cases.extend([408, 409, 429, 500, 529].map(|code| (status(code), true)));
    cases.extend([400, 401, 404, 413].map(|code| (status(code), false)));
    for api in APIS {
        for (script, retried) in &cases {
            let client = Client::new(api);
            let outcome = client.hello([script.clone()]).await;
            assert_eq!(outcome.is_ok(), *retried, "{api:?} {script:?}");
            let requests = client.mock.requests();
            assert_eq!(requests.len(), 1 + usize::from(*retried));
            assert!(requests.iter().all(|request| request.body == requests[0].body));
        }
    }
}

#[tokio::test]
async fn the_error_says_who_failed_where_and_how_often() {
    let client = Client::new(Api::Messages);
    let error = client.hello(vec![at_once(Script::status(529)); 4]).await.unwrap_err();
    let url = client.mock.base_url();
    let expected = format!(
        "anthropic/claude-sonnet-5 at {url}/messages failed 3 times with status 529: a scripted error"
    );
    assert_eq!((error.to_string(), client.mock.calls()), (expected, 3));
}

#[tokio::test]
async fn a_stream_that_stops_anywhere_before_its_end_is_a_failure() {
    let script = Script::text("one two").and_call("look", r#"{"a":1}"#);
    // (API, events up to the one that says why the model stopped, all events)
    for (api, said, all) in [(Api::Chat, 7, 9), (Api::Messages, 12, 12)] {
        let client = Client::once(api);
        for events in 0..=all {
            let cut = client.hello([script.clone().cut_after(events)]).await;
            assert_eq!(cut.is_ok(), events == all, "{api:?} cut after {events}");
            let ended = client.hello([script.clone().end_after(events)]).await;
            assert_eq!(ended.is_ok(), events >= said, "{api:?} ended after {events}");
        }
    }
    let unfinished = [r#"{"choices":[{"delta":{"content":"Hal"}}]}"#, "[DONE]"];
    let error = Client::once(Api::Chat).hello([Script::events(unfinished)]).await.unwrap_err();
    assert!(error.to_string().ends_with("the reply was cut off"), "{error}");
}

#[tokio::test]
async fn a_broken_stream_is_retried_only_until_text_has_been_passed_on() {
    let overloaded = json!({ "type": "error", "error": { "type": "overloaded_error" } });
    let check = async |api, script, said: &str, calls| {
        let client = Client::new(api);
        client.mock.script([script]);
        let (outcome, streamed) = client.stream(&prompt([user("Hi")])).await;
        assert_eq!((&*streamed, client.mock.calls()), (said, calls), "{api:?}");
        assert_eq!(outcome.ok().map(|reply| reply.parts), (calls == 2).then(|| vec![text("ok")]));
    };
    tokio::join!(
        check(Api::Chat, Script::call("look", "{}").cut_after(2), "ok", 2),
        check(Api::Messages, Script::events([overloaded]), "ok", 2),
        check(Api::Chat, Script::text("one two").cut_after(2), "one ", 1),
        check(Api::Messages, Script::text("one two").cut_after(4), "one ", 1),
    );
}

#[tokio::test]
async fn silence_is_a_failure() {
    let stall_timeout = Duration::from_millis(100);
    for script in [Script::hang(), Script::text("one two").hang_after(2)] {
        let options = RouteOptions { retries: 0, stall_timeout, ..Default::default() };
        let client = Client::with(Api::Chat, MockModel::builder(), options);
        let error = client.hello([script]).await.unwrap_err();
        assert!(error.to_string().ends_with("sent nothing for too long"), "{error}");
    }
}

#[tokio::test]
async fn overflow_is_known_in_every_wording_and_never_resent() {
    let llama = json!({ "error": { "code": 400, "type": "exceed_context_size_error" } });
    let vllm = json!({ "object": "error", "message": "This model's maximum context length is 9" });
    let openai = json!({ "error": { "code": "context_length_exceeded" } });
    let anthropic = json!({ "type": "error", "error": { "message": "prompt is too long" } });
    let mut cases = vec![
        (Api::Messages, Script::text("So").stop_reason("model_context_window_exceeded")),
        (Api::Messages, Script::events([&anthropic])),
        (Api::Messages, Script::events([&llama])),
        (Api::Messages, Script::events([&llama["error"]])),
        (Api::Gateway, Script::overflow()),
    ];
    for error in [llama, vllm, openai, anthropic] {
        cases.push((Api::Chat, Script::raw(400, error.to_string())));
        cases.push((Api::Chat, Script::raw(500, error.to_string())));
        cases.push((Api::Chat, Script::events([error])));
    }
    for (api, script) in cases {
        let client = Client::new(api);
        let outcome = client.hello([script.clone()]).await;
        assert!(matches!(outcome, Err(ModelError::Overflow(_))), "{script:?}: {outcome:?}");
        assert_eq!(client.mock.calls(), 1);
    }
    for api in APIS {
        let client = Client::with(api, MockModel::builder().context_window(2), Default::default());
        assert!(matches!(client.hello([]).await, Err(ModelError::Overflow(_))));
    }
}

#[tokio::test]
async fn what_is_not_a_reply_is_named() {
    let cases = [
        (Api::Chat, Script::text("So").stop_reason("content_filter"), "content filter"),
        (Api::Messages, Script::text("So").stop_reason("refusal"), "declined"),
        (Api::Chat, Script::raw(200, "{}"), "not a stream of events"),
        (Api::Chat, Script::events(["<html>"]), "an event that its API does not have"),
        (Api::Chat, Script::status(404), "check the model's name"),
        (Api::Chat, Script::raw(400, "\x1b[2J\n".repeat(1 << 16)), "[2J [2J"),
        (Api::Chat, Script::call("look", "x".repeat(REPLY_BYTES)), "limit of 16 MiB"),
    ];
    for (api, script, expected) in cases {
        let client = Client::new(api);
        let Err(ModelError::Failed(error)) = client.hello([script]).await else {
            panic!("no failure with {expected}");
        };
        let error = error.to_string();
        assert!(error.contains(expected), "{error}");
        assert!(error.len() < 1000 && !error.contains(char::is_control));
        assert_eq!(client.mock.calls(), 1);
    }
}

#[tokio::test]
async fn a_key_is_neither_quoted_nor_redirected() {
    let elsewhere = MockModel::builder().start().unwrap();
    for api in APIS {
        let client = Client::with(api, MockModel::builder().key("another"), Default::default());
        let error = client.hello([]).await.unwrap_err();
        assert!(client.mock.refusals()[0].contains(KEY), "the server quotes the key");
        let shown = format!("{error} {error:?}");
        assert!(shown.contains("check the API key") && !shown.contains(KEY), "{shown}");

        let moved = Script::status(307).header("location", elsewhere.base_url());
        let error = Client::new(api).hello([moved]).await.unwrap_err();
        assert!(error.to_string().contains("redirects are not followed"), "{error}");
    }
    assert_eq!(elsewhere.connections(), 0);
}
