//! A session's facts in the shapes that eve gives them. Each is encoded only when code asks for it.

use eve_instr_model::{Caller, Context, Message, MessageRole, Origin, Part, SessionId};
use rquickjs::{Ctx, Function};
use serde::Serialize;
use serde_json::{Value, json};

use super::bridge;

/// A function from the name of a fact to its value. `js/native.d.ts` lists them.
pub(super) fn reader<'js>(ctx: &Ctx<'js>, context: Context) -> rquickjs::Result<Function<'js>> {
    Function::new(ctx.clone(), move |ctx: Ctx<'js>, name: String| {
        ctx.json_parse(encode(&context, &name).map_err(|error| bridge::throw(&ctx, error))?)
    })
}

#[derive(Serialize)]
struct Session<'a> {
    id: &'a SessionId,
    auth: Auth<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    predecessor: Option<Predecessor<'a>>,
}

#[derive(Serialize)]
struct Auth<'a> {
    current: Option<&'a Caller>,
    initiator: Option<&'a Caller>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Predecessor<'a> {
    session_id: &'a SessionId,
}

fn encode(context: &Context, name: &str) -> serde_json::Result<String> {
    fn text(fact: impl Serialize) -> serde_json::Result<String> {
        serde_json::to_string(&fact)
    }

    match name {
        "session" => text(Session {
            id: context.session_id(),
            auth: Auth { current: context.caller(), initiator: context.initiator() },
            predecessor: context.predecessor().map(|session_id| Predecessor { session_id }),
        }),
        "channel" => text(context.channel()),
        "turnId" => text(context.turn_id()),
        "input" => text(context.input()),
        "now" => text(context.now()),
        "model" => text(context.model_id()),
        "messages" => text(context.messages().iter().map(model_message).collect::<Vec<_>>()),
        _ => text(()),
    }
}

/// A message as the AI SDK has it. Content is a string unless there are tool calls or results.
fn model_message(message: &Message) -> Value {
    let role = message.role();
    if role != MessageRole::Tool && message.tool_calls().next().is_none() {
        return json!({ "role": role, "content": message.text() });
    }
    let tool = match &message.origin {
        Origin::Tool { name } => name.as_str(),
        _ => "",
    };
    let parts = message.parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(json!({ "type": "text", "text": text })),
        Part::ToolCall(call) => {
            let input = serde_json::from_str(&call.arguments).unwrap_or(json!(call.arguments));
            Some(json!({
                "type": "tool-call", "toolCallId": call.id, "toolName": call.name, "input": input,
            }))
        }
        Part::ToolResult { call, output } => {
            let kind = if output.is_error { "error-text" } else { "text" };
            let output = json!({ "type": kind, "value": output.text });
            Some(json!({
                "type": "tool-result", "toolCallId": call, "toolName": tool, "output": output,
            }))
        }
        _ => None,
    });
    json!({ "role": role, "content": parts.collect::<Vec<_>>() })
}
