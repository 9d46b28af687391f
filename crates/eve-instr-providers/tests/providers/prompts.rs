//! Short ways to write a prompt.

use std::sync::Arc;

use eve_instr_model::{Message, Origin, Part, Scope, SystemPart, ToolCall, ToolOutput, ToolSpec};
use eve_instr_runtime::{Prompt, SystemText};
use serde_json::json;

pub(crate) fn prompt(messages: impl IntoIterator<Item = Message>) -> Prompt {
    Prompt { messages: messages.into_iter().collect(), ..Prompt::default() }
}

/// A prompt with system text and one tool.
pub(crate) fn agent(messages: impl IntoIterator<Item = Message>) -> Prompt {
    let tool = ToolSpec::new("look", "Looks.", json!({ "type": "object" }));
    let tools = Arc::<[_]>::from([tool]).into();
    Prompt { system: system("Be brief."), tools, ..prompt(messages) }
}

pub(crate) fn system(text: &str) -> SystemText {
    vec![SystemPart { source: "instructions.md".into(), scope: Scope::Static, text: text.into() }]
        .into()
}

pub(crate) fn user(text: &str) -> Message {
    Message::new(Origin::Delivery { turn: 1 }, text)
}

pub(crate) fn reply(parts: impl IntoIterator<Item = Part>) -> Message {
    Message { origin: Origin::Model, parts: parts.into_iter().collect() }
}

pub(crate) fn text(text: &str) -> Part {
    Part::Text(text.into())
}

pub(crate) fn call(id: &str, name: &str, arguments: &str) -> Part {
    Part::ToolCall(ToolCall { id: id.into(), name: name.into(), arguments: arguments.into() })
}

pub(crate) fn result(id: &str, output: ToolOutput) -> Message {
    let parts = vec![Part::ToolResult { call: id.into(), output }];
    Message { origin: Origin::Tool { name: "look".into() }, parts }
}
