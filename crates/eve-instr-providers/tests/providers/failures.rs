//! Retries, broken streams, overflow, limits and secrets.

use std::{
    io::{Read, Write},
    net::TcpListener,
    thread,
    time::Duration,
};

use eve_instr_mock::{Api, MockModel, Reply as Script};
use eve_instr_model::{FailureKind, limits::REPLY_BYTES};
use eve_instr_runtime::providers::{Route, RouteOptions};
use serde_json::json;

use crate::{
    client::{APIS, Client, KEY, failure},
    prompts::{agent, prompt, text, user},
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
async fn the_address_appears_only_as_the_url_that_failed() {
    let client = Client::once(Api::Gateway);
    let said =
        format!("no {} or 127.0.0.1 for /gateway/v1, only 127.0.0.11", client.mock.address());
    let error = client.hello([Script::raw(400, said)]).await.unwrap_err().to_string();
    assert!(error.contains(&client.mock.gateway_url()), "{error}");
    assert!(error.ends_with(": no [host] or [host] for /[path]/v1, only 127.0.0.11"), "{error}");
}

#[tokio::test]
async fn a_tool_that_the_server_refuses_by_its_position_is_named() {
    for said in ["tools.0.custom.input_schema: no", "Among tools, 'tools[0].parameters' is bad"] {
        let client = Client::once(Api::Chat);
        client.mock.script([Script::raw(400, said)]);
        let error = failure(client.stream(&agent([user("Hi")])).await.0);
        assert!(error.message.ends_with("(that is the tool `look`)"), "{error}");
    }
}

#[tokio::test]
async fn a_failed_handshake_is_not_retried_or_taken_for_a_server_that_is_down() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let base_url = Some(format!("https://{}/v1", listener.local_addr().unwrap()));
    thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
        _ = stream.read_to_end(&mut Vec::new());
    });
    let route = Route::openai("x", "", &RouteOptions { base_url, ..Default::default() }).unwrap();
    let error = route.connect().unwrap().complete(&prompt([]), &mut |_| {}).await.unwrap_err();
    let expected = "failed: could not connect: the server does not speak TLS; try http for https";
    assert!(error.message.ends_with(expected), "{error}");
}

#[tokio::test]
async fn a_stream_that_stops_anywhere_before_its_end_is_a_failure() {
    let script = Script::text("one two").and_call("look", r#"{"a":1}"#);
    // (API, events up to the one that says why the model stopped, all events)
    for (api, said, all) in [(Api::Chat, 7, 9), (Api::Messages, 12, 12), (Api::Responses, 9, 9)] {
        let client = Client::once(api);
        for events in 0..=all {
            let cut = client.hello([script.clone().cut_after(events)]).await;
            assert_eq!(cut.is_ok(), events == all, "{api:?} cut after {events}");
            let ended = client.hello([script.clone().end_after(events)]).await;
            assert_eq!(ended.is_ok(), events >= said, "{api:?} ended after {events}");
        }
    }
    let unfinished = [r#"{"choices":[{"delta":{"content":"Hal"}}]}"#];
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
async fn deltas_of_an_unknown_block_are_not_silence() {
    let event = |kind, field: &str| json!({ "type": kind, "index": 0, field: { "type": "new" } });
    let mut events = vec![event("content_block_start", "content_block")];
    events.extend(vec![event("content_block_delta", "delta"); 9000]);
    let (stall_timeout, call_timeout) = (Duration::from_millis(500), Some(Duration::from_secs(1)));
    let options = RouteOptions { retries: 0, stall_timeout, call_timeout, ..Default::default() };
    let client = Client::with(Api::Messages, MockModel::builder(), options);
    let script = Script::events(events).paced(Duration::from_millis(10));
    let failure = failure(client.hello([script]).await);
    assert!(failure.message.ends_with("limit of 1s"), "{failure}");
}

#[tokio::test]
async fn the_opening_arguments_of_calls_count_towards_the_size_of_a_reply() {
    let item = json!({ "type": "function_call", "arguments": "x".repeat(REPLY_BYTES / 4) });
    let call = ["added", "done"]
        .map(|stage| json!({ "type": format!("response.output_item.{stage}"), "item": item }));
    let mut events: Vec<_> = call.iter().cycle().take(8).cloned().collect();
    events.push(json!({ "type": "response.completed" }));
    assert!(Client::once(Api::Responses).hello([Script::events(events)]).await.is_err());
}

#[tokio::test]
async fn keep_alives_are_silence_and_a_call_has_a_limit_of_its_own() {
    let (pace, limit) = (Duration::from_millis(10), Duration::from_millis(200));
    let pings = Script::events(vec![json!({ "type": "ping", "choices": [{ "delta": {} }] }); 9000]);
    for api in APIS {
        let options = RouteOptions { retries: 0, stall_timeout: limit, ..Default::default() };
        let client = Client::with(api, MockModel::builder(), options);
        let failure = failure(client.hello([pings.clone().paced(pace)]).await);
        assert_eq!(failure.kind, FailureKind::TimedOut, "{failure}");
    }
    let options = RouteOptions { call_timeout: Some(limit), ..Default::default() };
    let client = Client::with(Api::Chat, MockModel::builder(), options);
    let failure = failure(client.hello([Script::text("on ".repeat(9000)).paced(pace)]).await);
    assert!(failure.kind == FailureKind::TimedOut && failure.message.ends_with("limit of 200ms"));
}

#[tokio::test]
async fn a_failure_has_its_kind_its_status_and_its_wait() {
    let gemini = json!([{ "error": { "code": 400, "message": "Please pass a valid API key" } }]);
    let quota = json!({ "error": { "code": "insufficient_quota" } });
    let cases = [
        (401, Script::status(401), FailureKind::Unauthorized),
        (400, Script::raw(400, gemini.to_string()), FailureKind::Unauthorized),
        (429, Script::status(429), FailureKind::RateLimited),
        (429, Script::raw(429, quota.to_string()), FailureKind::OutOfQuota),
        (500, Script::status(500), FailureKind::Unavailable),
        (
            500,
            Script::raw(500, "Conversation roles must alternate"),
            FailureKind::RolesMustAlternate,
        ),
        (404, Script::status(404), FailureKind::Rejected),
    ];
    for (status, script, kind) in cases {
        let it = failure(Client::once(Api::Chat).hello([script.header("retry-after", "7")]).await);
        assert_eq!((it.kind, it.status), (kind, Some(status)));
        assert!(kind != FailureKind::RateLimited || it.retry_after == Some(Duration::from_secs(7)));
    }
}

#[tokio::test]
async fn an_empty_reply_is_tried_again_and_then_reported_with_what_it_cost() {
    for api in APIS {
        let options = RouteOptions { retries: 1, ..Default::default() };
        let client = Client::with(api, MockModel::builder(), options);
        let one = client.hello([]).await.unwrap().usage.unwrap();
        let failure = failure(client.hello([Script::text(""), Script::text("\n")]).await);
        assert!(failure.message.ends_with("failed 2 times: the reply was empty"), "{failure}");
        assert_eq!(failure.usage.unwrap().input, 2 * one.input);
    }
}

#[tokio::test]
async fn an_overflow_gives_the_stated_window_and_never_the_size_of_the_prompt() {
    let llama = json!({ "type": "exceed_context_size_error", "message": "Too long", "n_ctx": 512 });
    let raw = "prompt is too long: 900 tokens > 512 maximum";
    let relayed = json!({ "message": "Provider returned error", "metadata": { "raw": raw } });
    for error in [llama, relayed] {
        let script = Script::raw(400, json!({ "error": error }).to_string());
        let outcome = Client::once(Api::Chat).hello([script]).await;
        assert_eq!(failure(outcome).window, Some(512));
    }
    for (wording, window) in crate::facts::REFUSALS {
        let outcome = Client::once(Api::Chat).hello([Script::raw(400, *wording)]).await;
        let error = failure(outcome);
        assert_eq!((error.kind, error.window), (FailureKind::Overflow, *window), "{wording}");
        assert_eq!(error.status, Some(400));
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
        assert_eq!(failure(outcome).kind, FailureKind::Overflow, "{script:?}");
        assert_eq!(client.mock.calls(), 1);
    }
    for api in APIS {
        let client = Client::with(api, MockModel::builder().context_window(2), Default::default());
        assert_eq!(failure(client.hello([]).await).kind, FailureKind::Overflow);
    }
}

#[tokio::test]
async fn what_is_not_a_reply_is_named() {
    let cases = [
        (Api::Chat, Script::text("So").stop_reason("content_filter"), "content filter"),
        (Api::Messages, Script::text("So").stop_reason("refusal"), "declined"),
        (Api::Responses, Script::text("So").stop_reason("content_filter"), "content filter"),
        (Api::Chat, Script::text("So").stop_reason("recitation"), "ended with `recitation`"),
        (Api::Messages, Script::text("So").stop_reason("pause_turn"), "may not be whole"),
        (Api::Chat, Script::text("").stop_reason("length"), "before it wrote anything"),
        (Api::Chat, Script::raw(200, "{}"), "not a stream of events"),
        (Api::Chat, Script::events(["<html>"]), "an event that its API does not have"),
        (Api::Chat, Script::status(404), "check the model's name"),
        (Api::Chat, Script::raw(400, "\x1b[2J\n".repeat(1 << 16)), "[2J [2J"),
        (Api::Chat, Script::call("look", "x".repeat(REPLY_BYTES)), "limit of 16 MiB"),
    ];
    for (api, script, expected) in cases {
        let client = Client::new(api);
        let error = failure(client.hello([script]).await).message;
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
