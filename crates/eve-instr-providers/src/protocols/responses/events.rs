//! The events of OpenAI Responses. Text is passed on from deltas, and items are taken whole.

use std::{mem, ops::ControlFlow};

use eve_instr_model::{ToolCall, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    reply::{
        draft::{Decoder, Draft, PART_BYTES, Received},
        failure::Failure,
    },
    wire::Slot,
};

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type", default)]
    kind: String,
    #[serde(default)]
    delta: Value,
    item: Option<Item>,
    response: Option<Summary>,
    error: Option<Value>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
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
struct Summary {
    status: Option<String>,
    usage: Value,
    incomplete_details: Value,
    error: Value,
}

#[derive(Default)]
pub(super) struct Events {
    /// What has been passed on of the message that is not done yet.
    text: String,
    /// The call that is not done yet, which the limit on length may cut.
    open_call: Option<ToolCall>,
    is_finished: bool,
}

impl Decoder for Events {
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<ControlFlow<()>, Failure> {
        let event: Event = serde_json::from_str(data)?;
        if event.kind == "error" || event.error.is_some() {
            return Err(Failure::of_event(data));
        }
        let delta = event.delta.as_str().unwrap_or_default();
        draft.note_progress(delta.len());
        match (event.kind.trim_start_matches("response."), event.item) {
            ("output_text.delta" | "refusal.delta", _) => self.speak(delta, draft)?,
            ("function_call_arguments.delta", _) => {
                if let Some(call) = &mut self.open_call {
                    draft.append(&mut call.arguments, delta)?;
                }
            }
            ("output_item.added", Some(Item::FunctionCall { call_id: id, name, arguments })) => {
                self.open_call = Some(ToolCall { id, name, arguments });
            }
            ("output_item.done", Some(item)) => self.add(item, draft)?,
            (ending @ ("completed" | "incomplete" | "failed"), _) => {
                conclude(ending, event.response.unwrap_or_default(), draft)?;
                self.is_finished = true;
                return Ok(ControlFlow::Break(()));
            }
            _ => {}
        }
        Ok(ControlFlow::Continue(()))
    }

    fn finish(self: Box<Self>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        if !self.is_finished {
            return Err(Failure::cut());
        }
        draft.parts.push(Received::Text(self.text));
        draft.parts.extend(self.open_call.map(Received::Call));
        Ok(())
    }
}

impl Events {
    /// A reply's messages are read as one text, so each begins a paragraph.
    fn speak(&mut self, more: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
        if self.text.is_empty() && !more.is_empty() && draft.has_spoken() {
            draft.speak(&mut self.text, "\n\n")?;
        }
        draft.speak(&mut self.text, more)
    }

    fn add(&mut self, item: Item, draft: &mut Draft<'_>) -> Result<(), Failure> {
        draft.count(PART_BYTES)?;
        match item {
            Item::Message { content, phase } => {
                if self.text.is_empty() {
                    for part in &content {
                        let text = part["text"].as_str().or(part["refusal"].as_str());
                        draft.speak(&mut self.text, text.unwrap_or_default())?;
                    }
                }
                if let Some(phase) = phase {
                    draft.count(phase.len())?;
                    draft.parts.push(Received::reasoning(Slot::Phase, &phase)?);
                }
                draft.parts.push(Received::Text(mem::take(&mut self.text)));
            }
            Item::FunctionCall { call_id: id, name, arguments } => {
                let open = self.open_call.take_if(|open| open.id == id);
                let counted = open.map_or(0, |open| open.arguments.len());
                draft.count(id.len() + name.len() + arguments.len().saturating_sub(counted))?;
                draft.parts.push(Received::Call(ToolCall { id, name, arguments }));
            }
            // Without its content, an item could only be looked up in a store that is not kept.
            Item::Reasoning { encrypted_content: Some(ref content), ref summary, .. }
                if !content.is_empty() =>
            {
                draft.count(summary.iter().fold(content.len(), |sum, it| sum + it.text.len()))?;
                draft.parts.push(Received::reasoning(Slot::Block, &item)?);
            }
            Item::Reasoning { .. } | Item::Other => {}
        }
        Ok(())
    }
}

fn conclude(ending: &str, response: Summary, draft: &mut Draft<'_>) -> Result<(), Failure> {
    let count = |path| response.usage.pointer(path).and_then(Value::as_u64);
    draft.usage = count("/input_tokens").filter(|count| *count > 0).map(|input| Usage {
        input,
        output: count("/output_tokens").unwrap_or_default(),
        cache_read: count("/input_tokens_details/cached_tokens"),
        cache_write: count("/input_tokens_details/cache_write_tokens"),
    });
    let reason = response.incomplete_details["reason"].as_str();
    match (response.status.as_deref().unwrap_or(ending), reason) {
        ("completed", _) => {}
        ("incomplete", Some("max_output_tokens")) => draft.truncated = true,
        ("incomplete", Some("content_filter")) => return Err(Failure::filtered()),
        ("failed", _) => return Err(Failure::of_event(&response.error.to_string())),
        (status, reason) => return Err(Failure::unknown_ending(reason.unwrap_or(status))),
    }
    Ok(())
}
