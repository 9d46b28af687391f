//! A request to OpenAI Chat Completions, a compatible server or the Vercel AI Gateway.

use std::borrow::Cow;

use eve_instr_model::{JsonText, ToolSpec};
use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    conversation::{Entry, Piece},
    is_blank,
};
use crate::wire::{Api, Effort, Wire};
use eve_instr_model::Prompt;

#[derive(Serialize)]
pub(super) struct Request<'a> {
    model: &'a str,
    stream: bool,
    stream_options: StreamOptions,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<Effort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Reasoning>,
    #[serde(rename = "providerOptions", skip_serializing_if = "Option::is_none")]
    provider_options: Option<ProviderOptions>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
struct Reasoning {
    effort: Effort,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum ProviderOptions {
    Gateway { caching: &'static str },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a JsonText,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: &'a str,
    },
    Assistant {
        content: Option<Cow<'a, str>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        reasoning_details: Vec<&'a RawValue>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ToolCall<'a>>,
    },
    Tool {
        tool_call_id: &'a str,
        content: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ToolCall<'a> {
    id: &'a str,
    function: Invocation<'a>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub(super) fn request<'a>(
    wire: &'a Wire,
    prompt: &'a Prompt,
    entries: &'a [Entry<'a>],
) -> Request<'a> {
    let gateway = wire.api == Api::Gateway;
    let system = prompt.system.as_str();
    let system = (!is_blank(system)).then_some(Message::System { content: system });
    Request {
        model: &wire.model,
        stream: true,
        stream_options: StreamOptions { include_usage: true },
        reasoning_effort: wire.effort.filter(|_| !gateway),
        reasoning: wire.effort.filter(|_| gateway).map(|effort| Reasoning { effort }),
        provider_options: gateway.then_some(ProviderOptions::Gateway { caching: "auto" }),
        tools: prompt.tools.specs().iter().map(tool).collect(),
        messages: system.into_iter().chain(entries.iter().map(message)).collect(),
    }
}

fn tool(spec: &ToolSpec) -> Tool<'_> {
    let ToolSpec { name, description, input_schema, .. } = spec;
    Tool { function: Function { name, description, parameters: input_schema } }
}

fn message<'a>(entry: &'a Entry<'a>) -> Message<'a> {
    match entry {
        Entry::Input(content) => Message::User { content },
        Entry::Reply(pieces) => reply(pieces),
        Entry::Result { id, output } => Message::Tool { tool_call_id: id, content: &output.text },
    }
}

fn reply<'a>(pieces: &'a [Piece<'a>]) -> Message<'a> {
    let (mut content, mut reasoning_details, mut tool_calls) = (None, Vec::new(), Vec::new());
    for piece in pieces {
        match piece {
            Piece::Text(text) => *content.get_or_insert(Cow::Borrowed("")) += *text,
            Piece::Reasoning(block) => reasoning_details.push(*block),
            Piece::Call(call) => tool_calls.push(ToolCall {
                id: &call.id,
                function: Invocation { name: &call.name, arguments: call.arguments.get() },
            }),
        }
    }
    Message::Assistant { content, reasoning_details, tool_calls }
}
