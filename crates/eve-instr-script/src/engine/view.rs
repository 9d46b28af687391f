//! Encodes a session's view in the shapes that the selectors of `eve/events` return.

use eve_instr_model::{JsonText, TurnId, Usage, View, ViewedCall, ViewedTurn, journal::Ending};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
pub(super) struct EncodedView<'a> {
    turns: Vec<Value>,
    calls: Vec<EncodedCall<'a>>,
    total: Value,
    window: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EncodedCall<'a> {
    call_id: &'a str,
    name: &'a str,
    kind: &'static str,
    turn_id: &'a TurnId,
    state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<JsonText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<JsonText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Value>,
}

pub(super) fn encode(view: &View) -> EncodedView<'_> {
    let calls = view.turns().flat_map(|turn| turn.calls.iter().map(|viewed| call(turn, viewed)));
    EncodedView {
        turns: view.turns().map(turn).collect(),
        calls: calls.collect(),
        total: usage(view.usage),
        window: usage(view.usage_since_approval),
    }
}

fn turn(turn: &ViewedTurn) -> Value {
    let sequence = turn.number.saturating_sub(1);
    let outcome = match turn.ending {
        None => return json!({ "turnId": turn.id, "sequence": sequence, "status": "running" }),
        Some(Ending::Completed) => "completed",
        Some(Ending::Failed) => "failed",
        Some(Ending::Cancelled | Ending::Closed) => "cancelled",
    };
    json!({ "turnId": turn.id, "sequence": sequence, "status": "settled", "outcome": outcome })
}

fn call<'a>(turn: &'a ViewedTurn, viewed: &'a ViewedCall) -> EncodedCall<'a> {
    let (state, error) = match &viewed.result {
        None if turn.ending.is_some() => ("cancelled", None),
        None => ("running", None),
        Some(result) if result.is_error => ("failed", Some(json!({ "message": result.text }))),
        Some(_) => ("completed", None),
    };
    EncodedCall {
        call_id: &viewed.call.id,
        name: &viewed.call.name,
        kind: "tool",
        turn_id: &turn.id,
        state,
        input: JsonText::parse(&viewed.call.arguments).ok(),
        output: viewed.output(),
        error,
    }
}

fn usage(usage: Usage) -> Value {
    json!({
        "inputTokens": usage.input,
        "outputTokens": usage.output,
        "cacheReadTokens": usage.cache_read.unwrap_or(0),
        "cacheWriteTokens": usage.cache_write.unwrap_or(0),
    })
}
