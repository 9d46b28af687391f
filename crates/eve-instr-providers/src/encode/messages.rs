//! A request to Anthropic Messages.

use eve_instr_model::{JsonText, ToolOutput};
use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    conversation::{Entry, Piece},
    is_blank,
};
use crate::wire::{Effort, Wire};
use eve_instr_model::Prompt;

/// Anthropic refuses an error result with no content.
const UNEXPLAINED_ERROR: &str = "(the tool failed, and gave no reason)";

#[derive(Serialize)]
pub(super) struct Request<'a> {
    model: &'a str,
    max_tokens: Option<u32>,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Thinking>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<OutputConfig>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<[Block<'a>; 1]>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Thinking {
    Adaptive,
    Enabled { budget_tokens: u32 },
}

#[derive(Serialize)]
struct OutputConfig {
    effort: Effort,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Breakpoint {
    Ephemeral,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a JsonText,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Breakpoint>,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<Breakpoint>,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        content: Option<&'a str>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<Breakpoint>,
    },
    #[serde(untagged)]
    Thinking(&'a RawValue),
}

/// Uses all four breakpoints: after the tools, after the system text, where the previous request
/// ended (a step may add more blocks than a breakpoint looks back over), and at the end.
pub(super) fn request<'a>(
    wire: &'a Wire,
    prompt: &'a Prompt,
    entries: &'a [Entry<'a>],
) -> Request<'a> {
    let specs = prompt.tools.specs();
    let tools = specs.iter().enumerate().map(|(index, spec)| Tool {
        name: &spec.name,
        description: &spec.description,
        input_schema: &spec.input_schema,
        cache_control: breakpoint(index + 1 == specs.len()),
    });
    let system = prompt.system.as_str();
    Request {
        model: &wire.model,
        max_tokens: wire.max_tokens,
        stream: true,
        thinking: match wire.thinking_budget {
            Some(_) if in_loop_without_thought(entries) => None,
            Some(budget_tokens) => Some(Thinking::Enabled { budget_tokens }),
            None => wire.effort.map(|_| Thinking::Adaptive),
        },
        output_config: wire.effort.map(|effort| OutputConfig { effort }),
        tools: tools.collect(),
        system: (!is_blank(system))
            .then(|| [Block::Text { text: system, cache_control: breakpoint(true) }]),
        messages: messages(entries),
    }
}

fn breakpoint(here: bool) -> Option<Breakpoint> {
    here.then_some(Breakpoint::Ephemeral)
}

/// Whether a tool loop is under way whose first reply has no thinking to send back. A model with a
/// thinking budget must finish such a loop with thinking off.
fn in_loop_without_thought(entries: &[Entry<'_>]) -> bool {
    let replies = entries.iter().rev().filter_map(|entry| match entry {
        Entry::Reply(pieces) => Some(pieces),
        _ => None,
    });
    let first = replies
        .take_while(|pieces| pieces.iter().any(|piece| matches!(piece, Piece::Call(_))))
        .last();
    first.is_some_and(|pieces| !matches!(pieces.first(), Some(Piece::Reasoning(_))))
}

fn messages<'a>(entries: &'a [Entry<'a>]) -> Vec<Message<'a>> {
    let last_reply = entries.iter().rposition(|entry| matches!(entry, Entry::Reply(_)));
    let mut messages = Vec::<Message<'_>>::with_capacity(entries.len());
    for (index, entry) in entries.iter().enumerate() {
        let cache_control = breakpoint(index + 1 == entries.len() || Some(index + 1) == last_reply);
        match entry {
            Entry::Input(text) => messages
                .push(Message { role: "user", content: vec![Block::Text { text, cache_control }] }),
            Entry::Reply(pieces) => messages
                .push(Message { role: "assistant", content: pieces.iter().map(block).collect() }),
            Entry::Result { id, output } => {
                let block = result(id, output, cache_control);
                match messages.last_mut() {
                    Some(Message { role: "user", content }) => content.push(block),
                    _ => messages.push(Message { role: "user", content: vec![block] }),
                }
            }
        }
    }
    messages
}

fn block<'a>(piece: &'a Piece<'a>) -> Block<'a> {
    match piece {
        Piece::Text(text) => Block::Text { text, cache_control: None },
        Piece::Call(call) => {
            Block::ToolUse { id: &call.id, name: &call.name, input: &call.arguments }
        }
        Piece::Reasoning(block) => Block::Thinking(block),
    }
}

fn result<'a>(id: &'a str, output: &'a ToolOutput, cache_control: Option<Breakpoint>) -> Block<'a> {
    let text = Some(&*output.text).filter(|text| !is_blank(text));
    let content = text.or(output.is_error.then_some(UNEXPLAINED_ERROR));
    Block::ToolResult { tool_use_id: id, content, is_error: output.is_error, cache_control }
}
