//! Encodes a scripted reply as the streaming events of each API.

use serde_json::{Value, json};

use crate::{
    Api, Reply, Request,
    prefix::{CacheTokens, PromptPrefix, seal, tokens},
    reply::ContentBlock,
};

/// Writes a scripted reply as the events of the request's API.
pub(crate) struct EventWriter<'a> {
    pub(crate) request: &'a Request,
    pub(crate) reply: &'a Reply,
    pub(crate) prompt: PromptPrefix,
    pub(crate) cache: CacheTokens,
    /// The request's sequence number, which makes call and item ids unique.
    pub(crate) serial: usize,
}

impl EventWriter<'_> {
    /// The data of each event.
    pub(crate) fn events(&self) -> Vec<String> {
        match self.request.api {
            Api::Messages => self.messages().iter().map(Value::to_string).collect(),
            Api::Responses => self.responses().iter().map(Value::to_string).collect(),
            Api::Chat | Api::Gateway => {
                self.chat().iter().map(Value::to_string).chain(["[DONE]".into()]).collect()
            }
        }
    }

    fn chat(&self) -> Vec<Value> {
        let mut deltas = vec![json!({ "role": "assistant", "content": "" })];
        let detail = |detail| json!({ "reasoning_details": [detail] });
        let call = |call| json!({ "tool_calls": [call] });
        let (mut thoughts, mut calls) = (0.., 0..);
        for block in &self.reply.blocks {
            match block {
                ContentBlock::Text(text) => {
                    deltas.extend(words(text).map(|it| json!({ "content": it })));
                }
                ContentBlock::Thinking(text) if self.request.wants_reasoning_content() => {
                    deltas.extend(words(text).map(|it| json!({ "reasoning_content": it })));
                }
                ContentBlock::Thinking(_) | ContentBlock::RedactedThinking
                    if !self.request.is_relayed() => {}
                ContentBlock::Thinking(text) => {
                    let index = thoughts.next();
                    let fragment = |field: &str, text: &str| {
                        detail(json!({ "type": "reasoning.text", field: text, "index": index }))
                    };
                    deltas.extend(words(text).map(|word| fragment("text", word)));
                    deltas.push(fragment("signature", &self.sign(index, text)));
                }
                ContentBlock::RedactedThinking => {
                    let data = self.sign(thoughts.next(), "");
                    deltas.push(detail(json!({ "type": "reasoning.encrypted", "data": data })));
                }
                ContentBlock::Call { name, arguments } => {
                    let index: usize = calls.next().unwrap_or_default();
                    let id = format!("call_{}_{index}", self.serial);
                    let signature = json!({ "thought_signature": seal(self.request.model(), &id) });
                    let signs = index == 0 && self.request.signs_calls();
                    deltas.push(call(json!({
                        "index": index,
                        "id": id,
                        "extra_content": signs.then(|| json!({ "google": signature })),
                        "type": "function",
                        "function": { "name": name, "arguments": "" },
                    })));
                    deltas.extend(fragments(arguments).map(|fragment| {
                        call(json!({ "index": index, "function": { "arguments": fragment } }))
                    }));
                }
            }
        }
        let chunk = |delta: Value, finish: Option<&str>| {
            json!({
                "object": "chat.completion.chunk",
                "choices": [{ "index": 0, "delta": delta, "finish_reason": finish }],
            })
        };
        let mut events: Vec<_> = deltas.into_iter().map(|delta| chunk(delta, None)).collect();
        events.push(chunk(json!({}), Some(self.stop_reason("stop", "tool_calls"))));
        if self.request.json["stream_options"]["include_usage"] == true {
            let is_thinking = |block: &&ContentBlock| matches!(block, ContentBlock::Thinking(_));
            // xAI counts reasoning in `total_tokens`, but not in `completion_tokens`.
            let left_out = match self.request.provider {
                "xai" => tokens_of(self.reply.blocks.iter().filter(is_thinking)),
                _ => 0,
            };
            events.push(json!({ "choices": [], "usage": {
                "prompt_tokens": self.prompt.tokens,
                "completion_tokens": self.output_tokens() - left_out,
                "total_tokens": self.prompt.tokens + self.output_tokens(),
                "prompt_tokens_details": self.cache_details(),
            }}));
        }
        events
    }

    fn messages(&self) -> Vec<Value> {
        let usage = json!({
            "input_tokens": self.prompt.tokens - self.cache.read - self.cache.written,
            "cache_read_input_tokens": self.cache.read,
            "cache_creation_input_tokens": self.cache.written,
            "output_tokens": 1,
        });
        let message = json!({ "role": "assistant", "content": [], "usage": usage });
        let mut events =
            vec![json!({ "type": "message_start", "message": message }), json!({ "type": "ping" })];
        let mut thoughts = 0..;
        for (index, block) in self.reply.blocks.iter().enumerate() {
            let delta = |kind: &str, field: &str, text: &str| {
                let delta = json!({ "type": kind, field: text });
                json!({ "type": "content_block_delta", "index": index, "delta": delta })
            };
            let start = |block: Value| {
                let kind = "content_block_start";
                json!({ "type": kind, "index": index, "content_block": block })
            };
            match block {
                ContentBlock::Text(text) => {
                    events.push(start(json!({ "type": "text", "text": "" })));
                    events.extend(words(text).map(|word| delta("text_delta", "text", word)));
                }
                ContentBlock::Thinking(text) => {
                    let signature = self.sign(thoughts.next(), text);
                    events.push(start(json!({ "type": "thinking", "thinking": "" })));
                    events.extend(words(text).map(|it| delta("thinking_delta", "thinking", it)));
                    events.push(delta("signature_delta", "signature", &signature));
                }
                ContentBlock::RedactedThinking => {
                    let data = self.sign(thoughts.next(), "");
                    events.push(start(json!({ "type": "redacted_thinking", "data": data })));
                }
                ContentBlock::Call { name, arguments } => {
                    let id = format!("toolu_{}_{index}", self.serial);
                    let call = json!({ "type": "tool_use", "id": id, "name": name, "input": {} });
                    events.push(start(call));
                    let fragment = |text| delta("input_json_delta", "partial_json", text);
                    events.extend(fragments(arguments).map(fragment));
                }
            }
            events.push(json!({ "type": "content_block_stop", "index": index }));
        }
        events.push(json!({
            "type": "message_delta",
            "delta": { "stop_reason": self.stop_reason("end_turn", "tool_use") },
            "usage": { "output_tokens": self.output_tokens() },
        }));
        events.push(json!({ "type": "message_stop" }));
        events
    }

    fn responses(&self) -> Vec<Value> {
        let mut events = vec![json!({ "type": "response.created", "response": {} })];
        for (index, block) in self.reply.blocks.iter().enumerate() {
            let id = format!("item_{}_{index}", self.serial);
            let delta = |kind: &str, delta: &str| json!({ "type": kind, "delta": delta });
            let item = match block {
                ContentBlock::Text(text) => {
                    events.extend(words(text).map(|it| delta("response.output_text.delta", it)));
                    let is_last = index + 1 == self.reply.blocks.len();
                    json!({
                        "type": "message",
                        "phase": if is_last { "final_answer" } else { "commentary" },
                        "content": [{ "type": "output_text", "text": text }],
                    })
                }
                ContentBlock::Thinking(text) => {
                    self.reasoning(&id, json!([{ "type": "summary_text", "text": text }]))
                }
                ContentBlock::RedactedThinking => self.reasoning(&id, json!([])),
                ContentBlock::Call { name, arguments } => {
                    let mut call = json!({ "type": "function_call", "call_id": id, "name": name });
                    events.push(json!({ "type": "response.output_item.added", "item": call }));
                    let kind = "response.function_call_arguments.delta";
                    events.extend(fragments(arguments).map(|it| delta(kind, it)));
                    call["arguments"] = arguments.as_str().into();
                    call
                }
            };
            events.push(json!({ "type": "response.output_item.done", "item": item }));
        }
        let reason = &self.reply.stop_reason;
        let status = if reason.is_some() { "incomplete" } else { "completed" };
        events.push(json!({ "type": format!("response.{status}"), "response": {
            "status": status,
            "incomplete_details": reason.as_ref().map(|reason| json!({ "reason": reason })),
            "usage": {
                "input_tokens": self.prompt.tokens,
                "output_tokens": self.output_tokens(),
                "input_tokens_details": self.cache_details(),
            },
        }}));
        events
    }

    /// A reasoning item, which has encrypted content only if the request asked for that.
    fn reasoning(&self, id: &str, summary: Value) -> Value {
        let is_asked_for = self.request.json["include"][0] == "reasoning.encrypted_content";
        let content = is_asked_for.then(|| seal(self.request.model(), id));
        json!({ "type": "reasoning", "id": id, "summary": summary, "encrypted_content": content })
    }

    fn sign(&self, position: Option<usize>, thinking: &str) -> String {
        self.prompt.sign(position.unwrap_or_default(), thinking)
    }

    fn stop_reason<'a>(&'a self, after_text: &'a str, after_calls: &'a str) -> &'a str {
        let calls =
            self.reply.blocks.iter().any(|block| matches!(block, ContentBlock::Call { .. }));
        self.reply.stop_reason.as_deref().unwrap_or(if calls { after_calls } else { after_text })
    }

    /// The cached token counts, as Chat Completions and Responses report them.
    fn cache_details(&self) -> Value {
        json!({ "cached_tokens": self.cache.read, "cache_write_tokens": self.cache.written })
    }

    fn output_tokens(&self) -> usize {
        tokens_of(self.reply.blocks.iter())
    }
}

fn tokens_of<'a>(blocks: impl Iterator<Item = &'a ContentBlock>) -> usize {
    let bytes = blocks.map(|block| match block {
        ContentBlock::Text(text)
        | ContentBlock::Thinking(text)
        | ContentBlock::Call { arguments: text, .. } => text.len(),
        ContentBlock::RedactedThinking => 0,
    });
    tokens(bytes.sum())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(' ')
}

/// Splits JSON after each colon, so that no fragment parses on its own.
fn fragments(json: &str) -> impl Iterator<Item = &str> {
    json.split_inclusive(':')
}
