//! Encoding a request of 1,000 messages, beside serde_json writing the same from plain structs.
#![allow(missing_docs, reason = "criterion's macros make a public function")]

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use eve_instr_model::{Message, Origin, Part, Prompt, ToolCall, ToolOutput};
use eve_instr_providers::{Route, RouteOptions, request_body};
use serde::Serialize;

const MESSAGES: usize = 1_000;

#[derive(Serialize)]
struct Plain {
    role: &'static str,
    content: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall>,
}

/// Turns of four messages: an input, a tool call, its result and a reply.
fn message(index: usize) -> Message {
    let id = format!("call_{:024}", index / 4);
    let text = format!("Order {index} left the \"north\" depot on Monday.\n").repeat(4);
    match index % 4 {
        0 => Message::new(Origin::Delivery { turn: index as u64 / 4 + 1 }, text),
        1 => {
            let arguments = format!(r#"{{"order":{index},"fields":["status","carrier"]}}"#);
            let call = ToolCall { id, name: "find_order".into(), arguments };
            Message { origin: Origin::Model, parts: vec![Part::ToolCall(call)] }
        }
        2 => Message {
            origin: Origin::Tool { name: "find_order".into() },
            parts: vec![Part::ToolResult { call: id, output: ToolOutput::ok(text) }],
        },
        _ => Message::new(Origin::Model, text),
    }
}

fn plain(message: &Message) -> Plain {
    Plain {
        role: message.role().as_str(),
        content: message.text().into(),
        tool_call_id: match message.parts.first() {
            Some(Part::ToolResult { call, .. }) => Some(call.clone()),
            _ => None,
        },
        tool_calls: message.tool_calls().cloned().collect(),
    }
}

fn encode(criterion: &mut Criterion) {
    let prompt = Prompt { messages: (0..MESSAGES).map(message).collect(), ..Prompt::default() };
    let plain: Vec<_> = prompt.messages.iter().map(plain).collect();
    let mut group = criterion.benchmark_group("encode_1000_messages");
    group.bench_function("plain_structs", |bench| {
        bench.iter(|| serde_json::to_vec(black_box(&plain)).expect("plain structs serialize"));
    });
    for (name, id) in [("chat", "openai/a"), ("messages", "anthropic/a"), ("gateway", "google/a")] {
        let route = Route::choose(id, &RouteOptions::default(), |_| None).expect("a valid id");
        group.bench_function(name, |bench| {
            bench.iter(|| request_body(route.profile(), black_box(&prompt)).expect("our profile"));
        });
    }
    group.finish();
}

criterion_group!(benches, encode);
criterion_main!(benches);
