//! Replies that arrive whole.

use eve_instr_mock::{Api, Reply as Script};
use eve_instr_model::{Part, Usage};
use serde_json::{Value, json};

use crate::{
    client::{APIS, Client},
    prompts::{agent, call, reply, text, user},
};

fn calls(parts: Vec<Part>) -> Vec<[String; 2]> {
    reply(parts).tool_calls().map(|call| [call.name.clone(), call.arguments.clone()]).collect()
}

fn chunk(delta: Value) -> Value {
    json!({ "choices": [{ "delta": delta, "finish_reason": null }], "usage": null, "error": null })
}

#[tokio::test]
async fn text_is_passed_on_and_parallel_calls_are_put_together() {
    for api in APIS {
        let client = Client::new(api);
        let script = Script::text("Un café, ☕").and_call("look", r#"{"a":{"b":1}}"#);
        client.mock.script([script.and_call("look", "").and_call("other", "{oops:")]);
        let (outcome, streamed) = client.stream(&agent([user("Hi")])).await;
        let answer = outcome.unwrap();
        assert!(answer.parts.contains(&text(&streamed)) && streamed == "Un café, ☕");
        assert!(!answer.truncated);
        let expected = [["look", r#"{"a":{"b":1}}"#], ["look", ""], ["other", "{oops:"]];
        assert_eq!(calls(answer.parts), expected, "{api:?}");
    }
}

#[tokio::test]
async fn calls_share_one_connection() {
    for api in APIS {
        let client = Client::new(api);
        for _ in 0..20 {
            client.hello([]).await.unwrap();
        }
        assert_eq!((client.mock.calls(), client.mock.connections()), (20, 1), "{api:?}");
    }
}

#[tokio::test]
async fn a_body_that_stays_open_after_the_last_event_is_not_waited_for() {
    for api in APIS {
        let answer = Client::once(api).hello([Script::text("Hi").hang_after(usize::MAX)]).await;
        assert_eq!(reply(answer.unwrap().parts).text(), "Hi");
    }
}

#[tokio::test]
async fn a_reply_at_its_length_limit_says_so_and_passes_on_a_call_that_had_not_begun() {
    for (api, reason) in [
        (Api::Chat, "length"),
        (Api::Messages, "max_tokens"),
        (Api::Responses, "max_output_tokens"),
    ] {
        let script = Script::text("So").and_call("erase", "").stop_reason(reason);
        let answer = Client::new(api).hello([script]).await.unwrap();
        assert!(answer.truncated && answer.parts.contains(&text("So")));
        assert_eq!(calls(answer.parts), [["erase", ""]]);
    }
}

#[tokio::test]
async fn compatible_servers_may_omit_ids_indexes_usage_and_the_last_event() {
    let whole = |id, name| json!({ "id": id, "function": { "name": name, "arguments": "{}" } });
    let events = [
        chunk(json!({ "content": null, "tool_calls": null, "reasoning": "hm" })),
        chunk(json!({ "tool_calls": [whole("a", "one"), whole("b", "two")] })),
        chunk(json!({ "tool_calls": [{ "index": 7, "function": { "name": "three" } }] })),
        chunk(json!({ "tool_calls": [{ "index": 7, "function": { "arguments": "[1]" } }] })),
        json!({ "choices": [{ "finish_reason": "stop" }], "usage": { "prompt_tokens": 0 } }),
    ];
    let answer = Client::once(Api::Chat).hello([Script::events(events)]).await.unwrap();
    assert_eq!(answer.parts[..2], [call("a", "one", "{}"), call("b", "two", "{}")]);
    assert_eq!(answer.parts[2..], [call("", "three", "[1]")]);
    assert_eq!(answer.usage, None);
}

#[tokio::test]
async fn messages_that_come_with_no_deltas_are_paragraphs() {
    let done = |text| {
        let item = json!({ "type": "message", "content": [{ "text": text }] });
        json!({ "type": "response.output_item.done", "item": item })
    };
    let events = [done("One."), done("Two."), json!({ "type": "response.completed" })];
    let answer = Client::once(Api::Responses).hello([Script::events(events)]).await.unwrap();
    assert_eq!(reply(answer.parts).text(), "One.\n\nTwo.");
}

#[tokio::test]
async fn calls_with_no_ids_and_one_index_stay_apart() {
    let whole = |arguments| {
        let function = json!({ "name": "look", "arguments": arguments });
        chunk(json!({ "tool_calls": [{ "index": 0, "id": "", "function": function }] }))
    };
    let stop = json!({ "choices": [{ "finish_reason": "tool_calls" }] });
    let events = [whole(r#"{"a":1}"#), whole(r#"{"a":"#), whole("2}"), stop];
    let answer = Client::once(Api::Chat).hello([Script::events(events)]).await.unwrap();
    assert_eq!(calls(answer.parts), [["look", r#"{"a":1}"#], ["look", r#"{"a":2}"#]]);
}

#[tokio::test]
async fn usage_means_the_same_for_both_protocols() {
    let start = |index, block| json!({ "type": "content_block_start", "index": index, "content_block": block });
    let messages = vec![
        json!({ "type": "message_start", "message": { "usage": {
            "input_tokens": 5, "cache_read_input_tokens": 95, "cache_creation_input_tokens": null,
        }}}),
        json!({ "type": "an_event_from_the_future" }),
        start(0, json!({ "type": "thinking", "thinking": "unsigned" })),
        start(1, json!({ "type": "a_block_from_the_future" })),
        start(2, json!({ "type": "text", "text": "Hi" })),
        json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" },
            "usage": { "output_tokens": 7, "input_tokens": null } }),
        json!({ "type": "message_stop" }),
    ];
    let chat = vec![
        chunk(json!({ "content": "Hi" })),
        json!({ "choices": [{ "finish_reason": "stop" }], "usage": {
            "prompt_tokens": 100, "completion_tokens": 7,
            "prompt_tokens_details": { "cached_tokens": 95 },
        }}),
    ];
    let expected = Usage { input: 100, output: 7, cache_read: Some(95), cache_write: None };
    for (api, events) in [(Api::Messages, messages), (Api::Chat, chat)] {
        let answer = Client::once(api).hello([Script::events(events)]).await.unwrap();
        assert_eq!((answer.usage, answer.parts), (Some(expected), vec![text("Hi")]), "{api:?}");
    }
}
