//! The events of OpenAI Responses. Text is streamed from deltas, and items are read from `done` events.

use std::{mem, ops::ControlFlow};

use eve_instr_model::{Part, ToolCall, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    dialect::ReasoningSlot,
    reply::{
        failure::AttemptError,
        partial::{Decoder, PART_BYTES, PartialReply},
    },
};

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type", default)]
    kind: String,
    #[serde(default)]
    delta: Value,
    item: Option<OutputItem>,
    response: Option<FinalResponse>,
    error: Option<Value>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum OutputItem {
    Message {
        #[serde(default)]
        content: Vec<Value>,
        phase: Option<String>,
    },
    FunctionCall {
        #[serde(default)]
        call_id: String,
        #[serde(default)]
        name: String,
        #[serde(default)]
        arguments: String,
    },
    Reasoning {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
        #[serde(default)]
        summary: Vec<SummaryText>,
        encrypted_content: Option<String>,
    },
    #[serde(other)]
    Other,
}

#[derive(Serialize, Deserialize)]
struct SummaryText {
    #[serde(rename = "type")]
    kind: String,
    text: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FinalResponse {
    status: Option<String>,
    usage: Value,
    incomplete_details: Value,
    error: Value,
}

#[derive(Default)]
pub(super) struct ResponsesDecoder {
    /// The text of the unfinished message that has already been streamed.
    text: String,
    /// The tool call that is still streaming. It stays unfinished if the reply hits the token limit.
    open_call: Option<ToolCall>,
}

impl Decoder for ResponsesDecoder {
    fn event(
        &mut self,
        data: &str,
        reply: &mut PartialReply<'_>,
    ) -> Result<ControlFlow<()>, AttemptError> {
        let event: Event = serde_json::from_str(data)?;
        if event.kind == "error" || event.error.is_some() {
            return Err(AttemptError::of_event(data));
        }
        let delta = event.delta.as_str().unwrap_or_default();
        reply.note_progress(delta.len());
        match (event.kind.trim_start_matches("response."), event.item) {
            ("output_text.delta" | "refusal.delta", _) => self.stream_text(delta, reply)?,
            ("function_call_arguments.delta", _) => {
                if let Some(call) = &mut self.open_call {
                    reply.append(&mut call.arguments, delta)?;
                }
            }
            (
                "output_item.added",
                Some(OutputItem::FunctionCall { call_id: id, name, arguments }),
            ) => {
                reply.count(arguments.len())?;
                self.open_call = Some(ToolCall { id, name, arguments });
            }
            ("output_item.done", Some(item)) => self.add(item, reply)?,
            (ending @ ("completed" | "incomplete" | "failed"), _) => {
                conclude(ending, event.response.unwrap_or_default(), reply)?;
                return Ok(ControlFlow::Break(()));
            }
            _ => {}
        }
        Ok(ControlFlow::Continue(()))
    }

    fn finish(
        self: Box<Self>,
        is_closed: bool,
        reply: &mut PartialReply<'_>,
    ) -> Result<(), AttemptError> {
        if !is_closed {
            return Err(AttemptError::cut());
        }
        reply.add_text(self.text);
        reply.received.parts.extend(self.open_call.map(Part::ToolCall));
        Ok(())
    }
}

impl ResponsesDecoder {
    /// Streams `more`. A reply's messages are joined into one text, so each starts a new paragraph.
    fn stream_text(
        &mut self,
        more: &str,
        reply: &mut PartialReply<'_>,
    ) -> Result<(), AttemptError> {
        if self.text.is_empty() && !more.is_empty() && reply.has_streamed_text() {
            reply.stream_text(&mut self.text, "\n\n")?;
        }
        reply.stream_text(&mut self.text, more)
    }

    fn add(&mut self, item: OutputItem, reply: &mut PartialReply<'_>) -> Result<(), AttemptError> {
        reply.count(PART_BYTES)?;
        match item {
            OutputItem::Message { content, phase } => {
                if self.text.is_empty() {
                    for part in &content {
                        let text = part["text"].as_str().or(part["refusal"].as_str());
                        self.stream_text(text.unwrap_or_default(), reply)?;
                    }
                }
                if let Some(phase) = phase {
                    reply.count(phase.len())?;
                    reply.add_reasoning(ReasoningSlot::Phase, &phase)?;
                }
                reply.add_text(mem::take(&mut self.text));
            }
            OutputItem::FunctionCall { call_id: id, name, arguments } => {
                let open = self.open_call.take_if(|open| open.id == id);
                let counted = open.map_or(0, |open| open.arguments.len());
                reply.count(id.len() + name.len() + arguments.len().saturating_sub(counted))?;
                reply.received.parts.push(Part::ToolCall(ToolCall { id, name, arguments }));
            }
            // With `store: false`, the server cannot look up an item that lacks its content.
            OutputItem::Reasoning { encrypted_content: Some(ref content), ref summary, .. }
                if !content.is_empty() =>
            {
                reply.count(summary.iter().fold(content.len(), |sum, it| sum + it.text.len()))?;
                reply.add_reasoning(ReasoningSlot::Block, &item)?;
            }
            OutputItem::Reasoning { .. } | OutputItem::Other => {}
        }
        Ok(())
    }
}

fn conclude(
    ending: &str,
    response: FinalResponse,
    reply: &mut PartialReply<'_>,
) -> Result<(), AttemptError> {
    let count = |path| response.usage.pointer(path).and_then(Value::as_u64);
    reply.received.usage = count("/input_tokens").filter(|count| *count > 0).map(|input| Usage {
        input,
        output: count("/output_tokens").unwrap_or_default(),
        cache_read: count("/input_tokens_details/cached_tokens"),
        cache_write: count("/input_tokens_details/cache_write_tokens"),
    });
    let reason = response.incomplete_details["reason"].as_str();
    match (response.status.as_deref().unwrap_or(ending), reason) {
        ("completed", _) => {}
        ("incomplete", Some("max_output_tokens")) => reply.received.truncated = true,
        ("incomplete", Some("content_filter")) => return Err(AttemptError::filtered()),
        ("failed", _) => return Err(AttemptError::of_event(&response.error.to_string())),
        (status, reason) => return Err(AttemptError::unknown_ending(reason.unwrap_or(status))),
    }
    Ok(())
}
