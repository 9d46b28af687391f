//! A prompt in parts, each with its source and size.

use std::fmt;

use eve_instr_model::{
    Attachment, History, Message, MessageRole, Origin, Scope, SystemPart, ToolCall, ToolSpec,
    estimate_tokens,
};
use serde::{Deserialize, Serialize};

use crate::{SkillRequest, SourceSize, ToolList};

/// One tool, system entry or message, as a person reads it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PromptPart {
    /// The part's role in the prompt.
    pub kind: PartKind,
    /// The name of the definition or the tool. For other messages, a word such as `input`.
    pub source: String,
    /// Labels such as the definition's scope, `error` or `shortened from N characters`.
    pub notes: Vec<String>,
    /// The text, with a line for each attachment and tool call. Reasoning is left out.
    pub text: String,
    /// The source that [`SourceSize::of`] counts this part toward.
    pub counts_as: String,
    /// The estimated size in tokens.
    pub tokens: u64,
}

/// The role of a part in a prompt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    /// A tool's description and schema.
    Tool,
    /// System text.
    System,
    /// Input, or context that is given as input.
    User,
    /// A reply.
    Assistant,
    /// A tool's result.
    Result,
}

impl fmt::Display for PartKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl PromptPart {
    /// A tool, with a line for each property of its input.
    pub fn of_tool(spec: &ToolSpec) -> Self {
        Self {
            kind: PartKind::Tool,
            source: spec.name.clone(),
            notes: Vec::new(),
            text: format!("{}\n{}", spec.description, in_lines(spec.input_schema.as_str())),
            counts_as: SourceSize::name_of_tool(spec),
            tokens: ToolList::tokens_of(spec),
        }
    }

    /// One entry of the system text.
    pub fn of_system(part: &SystemPart) -> Self {
        Self {
            kind: PartKind::System,
            source: part.source.to_string(),
            notes: scope_notes(part.scope),
            text: part.text.to_string(),
            counts_as: part.source.to_string(),
            tokens: estimate_tokens(&part.text),
        }
    }

    /// A message by itself, such as a reply.
    pub fn of_message(message: &Message) -> Self {
        Self::in_history(message, &History::from_iter([message.clone()]), 0)
    }

    /// The messages of `history` from the index `first` on.
    pub fn of_messages(history: &History, first: usize) -> impl Iterator<Item = Self> {
        let messages = history.iter_from(first).zip(first..);
        messages.map(|(message, index)| Self::in_history(message, history, index))
    }

    /// Whether the agent put the message at `index` in history, as an instruction, a skill or a memory.
    pub fn is_context(history: &History, index: usize) -> bool {
        history.get(index).is_some_and(Message::is_context)
            || SkillRequest::answered_at(history, index).is_some()
    }

    /// The source, with any notes in brackets.
    pub fn label(&self) -> String {
        match self.notes.as_slice() {
            [] => self.source.clone(),
            notes => format!("{} ({})", self.source, notes.join(", ")),
        }
    }

    /// A message as a person reads it: any text, then a line for each file and for each call.
    pub fn text_of<'a>(
        text: &str,
        files: impl IntoIterator<Item = &'a Attachment>,
        calls: impl IntoIterator<Item = &'a ToolCall>,
    ) -> String {
        let mut lines = Vec::from_iter((!text.is_empty()).then(|| text.to_owned()));
        lines.extend(files.into_iter().map(ToString::to_string));
        lines.extend(calls.into_iter().map(|call| format!("→ {call}")));
        lines.join("\n")
    }

    fn in_history(message: &Message, history: &History, index: usize) -> Self {
        let (source, mut notes) = match &message.origin {
            Origin::Instruction { source, scope } => (source.to_string(), scope_notes(*scope)),
            Origin::Tool { name } => (name.clone(), Vec::new()),
            Origin::Delivery { .. } => ("input".into(), Vec::new()),
            other => (other.to_string(), Vec::new()),
        };
        if let Some((_, output)) = message.tool_result() {
            if output.is_error {
                notes.push("error".into());
            }
            if let Some(characters) = output.shortened_from() {
                notes.push(format!("shortened from {characters} characters"));
            }
        }
        let text = Self::text_of(&message.text(), message.attachments(), message.tool_calls());
        let kind = match message.role() {
            MessageRole::User => PartKind::User,
            MessageRole::Assistant => PartKind::Assistant,
            MessageRole::Tool => PartKind::Result,
        };
        let counts_as = SourceSize::name_of_message(history, index, &message.origin);
        let tokens = history.tokens_at(index);
        Self { kind, source, notes, text, counts_as, tokens }
    }
}

fn scope_notes(scope: Scope) -> Vec<String> {
    if scope == Scope::Static { Vec::new() } else { vec![scope.to_string()] }
}

/// Breaks compact `json` into a line for each field of its two outer levels. Parsing would lose the
/// order of fields, which the model sees.
fn in_lines(json: &str) -> String {
    let (mut lines, mut open) = (String::new(), Vec::new());
    let (mut in_string, mut is_escaped, mut previous) = (false, false, ' ');
    for character in json.chars() {
        if !in_string && matches!(open[..], ['{'] | ['{', '{']) {
            let indent = match (previous, character) {
                ('{', '}') => None,
                (_, '}') => Some(open.len() - 1),
                ('{' | ',', _) => Some(open.len()),
                _ => None,
            };
            if let Some(indent) = indent {
                lines.push('\n');
                lines.push_str(&"  ".repeat(indent));
            }
        }
        lines.push(character);
        match character {
            '"' if !is_escaped => in_string = !in_string,
            '{' | '[' if !in_string => open.push(character),
            '}' | ']' if !in_string => drop(open.pop()),
            _ => {}
        }
        (is_escaped, previous) = (character == '\\' && !is_escaped, character);
    }
    lines
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_schema_has_a_line_for_each_property() {
        let schema =
            r#"{"properties":{"z":{"enum":["\",{\\",2]},"a":{}},"required":["z","a"],"x":{}}"#;
        let lines = r#"{
  "properties":{
    "z":{"enum":["\",{\\",2]},
    "a":{}
  },
  "required":["z","a"],
  "x":{}
}"#;
        assert_eq!(super::in_lines(schema), lines);
    }
}
