//! The events of Chat Completions. Compatible servers omit or null nearly any field.

use std::{collections::HashMap, ops::ControlFlow};

use eve_instr_model::{Part, ToolCall, Usage};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};

use crate::{
    dialect::ReasoningSlot,
    reply::{
        failure::AttemptError,
        partial::{Decoder, PART_BYTES, PartialReply},
    },
};

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<TokenCounts>,
    x_groq: Option<GroqExtension>,
    error: Option<IgnoredAny>,
    object: Option<String>,
}

#[derive(Deserialize)]
struct GroqExtension {
    usage: Option<TokenCounts>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta {
    /// A string, or a list of parts.
    content: Option<Value>,
    reasoning_content: Option<String>,
    /// Never stored, but counts as progress against the stall timeout.
    reasoning: Option<Value>,
    refusal: Option<String>,
    tool_calls: Option<Vec<CallDelta>>,
    reasoning_details: Option<Vec<ReasoningDetail>>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<u64>,
    id: Option<String>,
    function: Option<FunctionDelta>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct FunctionDelta {
    name: Option<String>,
    /// A fragment of JSON in a string, or the whole object.
    arguments: Option<Box<RawValue>>,
}

/// The gateway's form of a reasoning block, or a fragment of one.
#[derive(Serialize, Deserialize)]
struct ReasoningDetail {
    #[serde(rename = "type")]
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    signature: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<u64>,
}

#[derive(Deserialize)]
struct TokenCounts {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<CacheCounts>,
    /// DeepSeek's name for the cached tokens.
    prompt_cache_hit_tokens: Option<u64>,
}

#[derive(Default, Deserialize)]
struct CacheCounts {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

#[derive(Default)]
pub(super) struct ChatDecoder {
    reasoning: String,
    /// The thought signature of each call that has one, keyed by the call's index in `calls`.
    signatures: HashMap<usize, String>,
    details: Vec<ReasoningDetail>,
    text: String,
    calls: Vec<ToolCall>,
    /// Maps the server's call index, which it may reuse, to the position in `calls` of its latest call.
    positions: HashMap<Option<u64>, usize>,
    finish_reason: Option<String>,
}

impl Decoder for ChatDecoder {
    fn event(
        &mut self,
        data: &str,
        reply: &mut PartialReply<'_>,
    ) -> Result<ControlFlow<()>, AttemptError> {
        if data.trim() == "[DONE]" {
            return Ok(ControlFlow::Break(()));
        }
        let chunk: Chunk = serde_json::from_str(data)?;
        if chunk.error.is_some() || chunk.object.as_deref() == Some("error") {
            return Err(AttemptError::of_event(data));
        }
        let counts = chunk.usage.or(chunk.x_groq.and_then(|groq| groq.usage));
        reply.received.usage = counts.and_then(TokenCounts::into_usage).or(reply.received.usage);
        for Choice { delta, finish_reason } in chunk.choices.into_iter().flatten() {
            if let Some(delta) = delta {
                self.add(delta, reply)?;
            }
            if let Some(reason) = finish_reason.filter(|reason| !reason.is_empty()) {
                self.finish_reason = Some(reason);
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn finish(
        self: Box<Self>,
        is_closed: bool,
        reply: &mut PartialReply<'_>,
    ) -> Result<(), AttemptError> {
        match self.finish_reason.map(|reason| reason.to_lowercase()).as_deref() {
            None if is_closed => {}
            Some("stop" | "tool_calls" | "function_call" | "tool_use" | "end_turn") => {}
            Some("stop_sequence" | "eos" | "eos_token") => {}
            Some("length" | "model_length" | "max_tokens") => reply.received.truncated = true,
            None | Some("error" | "abort" | "insufficient_system_resource") => {
                return Err(AttemptError::cut());
            }
            Some("content_filter") => return Err(AttemptError::filtered()),
            Some(other) => return Err(AttemptError::unknown_ending(other)),
        }
        for detail in &self.details {
            reply.add_reasoning(ReasoningSlot::Block, detail)?;
        }
        if !self.reasoning.is_empty() {
            reply.add_reasoning(ReasoningSlot::ReasoningContent, &self.reasoning)?;
        }
        reply.add_text(self.text);
        for (position, call) in self.calls.into_iter().enumerate() {
            if let Some(signature) = self.signatures.get(&position) {
                reply.add_reasoning(ReasoningSlot::ThoughtSignature, signature)?;
            }
            reply.received.parts.push(Part::ToolCall(call));
        }
        Ok(())
    }
}

impl ChatDecoder {
    fn add(&mut self, delta: Delta, reply: &mut PartialReply<'_>) -> Result<(), AttemptError> {
        for detail in delta.reasoning_details.into_iter().flatten() {
            self.add_detail(detail, reply)?;
        }
        reply.append(&mut self.reasoning, &delta.reasoning_content.unwrap_or_default())?;
        reply.note_progress(delta.reasoning.as_ref().and_then(Value::as_str).map_or(0, str::len));
        match delta.content {
            Some(Value::String(text)) => reply.stream_text(&mut self.text, &text)?,
            Some(Value::Array(parts)) => {
                for part in &parts {
                    match part["text"].as_str().filter(|_| part["type"] == "text") {
                        Some(text) => reply.stream_text(&mut self.text, text)?,
                        None => reply.note_progress(PART_BYTES),
                    }
                }
            }
            _ => {}
        }
        reply.stream_text(&mut self.text, &delta.refusal.unwrap_or_default())?;
        delta.tool_calls.into_iter().flatten().try_for_each(|call| self.add_call(call, reply))
    }

    fn add_call(
        &mut self,
        delta: CallDelta,
        reply: &mut PartialReply<'_>,
    ) -> Result<(), AttemptError> {
        let FunctionDelta { name, arguments } = delta.function.unwrap_or_default();
        let (id, name) = (delta.id.unwrap_or_default(), name.unwrap_or_default());
        let arguments = match arguments.as_deref().map(RawValue::get) {
            Some(quoted) if quoted.starts_with('"') => serde_json::from_str(quoted)?,
            whole => whole.unwrap_or_default().to_owned(),
        };
        // Some servers give every call the same index, and some repeat the name in each fragment.
        let known = self.positions.get(&delta.index).copied().filter(|&position| {
            let open = &self.calls[position];
            let follows_whole = open.arguments.ends_with('}') && arguments.starts_with('{');
            name.is_empty() || (!follows_whole && (id.is_empty() || id == open.id))
        });
        let position = known.unwrap_or(self.calls.len());
        if known.is_none() {
            reply.count(PART_BYTES + id.len())?;
            self.positions.insert(delta.index, position);
            self.calls.push(ToolCall { id, name: String::new(), arguments: String::new() });
        }
        let extra = delta.extra_content.unwrap_or_default();
        if let Some(signature) = extra["google"]["thought_signature"].as_str() {
            reply.count(signature.len())?;
            self.signatures.insert(position, signature.into());
        }
        let call = &mut self.calls[position];
        if call.name != name {
            reply.append(&mut call.name, &name)?;
        }
        reply.append(&mut call.arguments, &arguments)
    }

    fn add_detail(
        &mut self,
        more: ReasoningDetail,
        reply: &mut PartialReply<'_>,
    ) -> Result<(), AttemptError> {
        let fields = [&more.text, &more.summary, &more.signature, &more.data, &more.id];
        reply.count(fields.into_iter().flatten().map(String::len).sum())?;
        let Some(open) = self.details.last_mut().filter(|last| last.is_continued_by(&more)) else {
            reply.count(
                PART_BYTES + more.kind.len() + more.format.as_ref().map_or(0, String::len),
            )?;
            self.details.push(more);
            return Ok(());
        };
        for (field, more) in [
            (&mut open.text, more.text),
            (&mut open.summary, more.summary),
            (&mut open.signature, more.signature),
        ] {
            if let Some(more) = more {
                field.get_or_insert_default().push_str(&more);
            }
        }
        Ok(())
    }
}

impl ReasoningDetail {
    /// Whether `next` continues this block. Text arrives in fragments until signed; encrypted data, whole.
    fn is_continued_by(&self, next: &Self) -> bool {
        (&self.kind, self.index) == (&next.kind, next.index)
            && next.data.is_none()
            && self.signature.as_ref().is_none_or(String::is_empty)
    }
}

impl TokenCounts {
    fn into_usage(self) -> Option<Usage> {
        let cache = self.prompt_tokens_details.unwrap_or_default();
        // No prompt is empty: zero is how some servers say that they did not count.
        let input = self.prompt_tokens.filter(|count| *count > 0)?;
        // xAI counts reasoning in the total, and not in the completion.
        let beyond_prompt = self.total_tokens.and_then(|total| total.checked_sub(input));
        Some(Usage {
            input,
            output: self.completion_tokens.max(beyond_prompt).unwrap_or_default(),
            cache_read: cache.cached_tokens.or(self.prompt_cache_hit_tokens),
            cache_write: cache.cache_write_tokens,
        })
    }
}
