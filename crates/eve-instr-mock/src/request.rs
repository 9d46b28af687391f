//! A request as it was received.

use std::collections::BTreeMap;

use serde_json::Value;

/// The API that a request was addressed to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    /// OpenAI Chat Completions.
    Chat,
    /// OpenAI Responses.
    Responses,
    /// Anthropic Messages.
    Messages,
    /// Chat Completions at the Vercel AI Gateway.
    Gateway,
}

/// A request as it was received.
#[derive(Debug, Clone)]
pub struct Request {
    /// The API that the request's path selects.
    pub api: Api,
    /// The provider of Chat Completions that the path names, such as `groq`, or else `openai`.
    pub(crate) provider: &'static str,
    /// The headers, keyed by lowercase name.
    pub headers: BTreeMap<String, String>,
    /// The body, byte for byte.
    pub body: Vec<u8>,
    /// The parsed body, or null if the body is not JSON.
    pub json: Value,
}

/// One text or tool result of a request, in the same form for every API.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    /// `system`, `user`, `assistant` or `tool`.
    pub role: String,
    /// The text, or the tool's result.
    pub text: String,
}

impl Request {
    /// The system text, texts and tool results in order, without tool calls and thinking.
    pub fn messages(&self) -> Vec<Message> {
        let system = [("system", self.system())];
        let history = self.history().iter().map(|message| match message.get("output") {
            Some(output) => ("tool", output),
            None => (text(&message["role"]), &message["content"]),
        });
        let mut messages = Vec::new();
        let mut add = |role: &str, content| {
            messages.push(Message { role: role.into(), text: text(content).into() });
        };
        for (role, content) in system.into_iter().chain(history) {
            if content.is_string() {
                add(role, content);
            }
            for block in items(content) {
                match text(&block["type"]) {
                    "text" | "input_text" => add(role, &block["text"]),
                    "tool_result" => add("tool", &block["content"]),
                    _ => {}
                }
            }
        }
        messages
    }

    /// The text of the last of [`messages`](Self::messages).
    pub fn last_text(&self) -> String {
        self.messages().pop().map(|message| message.text).unwrap_or_default()
    }

    pub(crate) fn system(&self) -> &Value {
        &self.json[if self.api == Api::Responses { "instructions" } else { "system" }]
    }

    pub(crate) fn history_field(&self) -> &'static str {
        if self.api == Api::Responses { "input" } else { "messages" }
    }

    pub(crate) fn history(&self) -> &[Value] {
        items(&self.json[self.history_field()])
    }

    pub(crate) fn has_tools(&self) -> bool {
        !self.json["tools"].is_null()
    }

    pub(crate) fn wants_reasoning_content(&self) -> bool {
        self.model().starts_with("deepseek") || self.model().starts_with("kimi")
    }

    pub(crate) fn signs_calls(&self) -> bool {
        self.model().starts_with("gemini-3")
    }

    pub(crate) fn model(&self) -> &str {
        text(&self.json["model"])
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// Whether the request went to the gateway or OpenRouter.
    pub(crate) fn is_relayed(&self) -> bool {
        self.api == Api::Gateway || self.provider == "openrouter"
    }

    pub(crate) fn is_relayed_to_anthropic(&self) -> bool {
        self.is_relayed() && self.model().starts_with("anthropic/")
    }
}

/// The items of an array. Empty for any other value.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The fields of an object. Empty for any other value.
pub(crate) fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The text of a string. Empty for any other value.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
