//! A reply that is still streaming in.

use std::{mem, ops::ControlFlow};

use eve_instr_model::{
    Chunk, Digest, JsonText, OnChunk, Part, Reply, ToolCall, Usage, limits::REPLY_BYTES,
};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::failure::AttemptError;
use crate::dialect::{Dialect, Quirk, ReasoningSlot, StoredReasoning};

/// The size charged for each part beside its text, so that empty parts also reach the size limit.
pub(crate) const PART_BYTES: usize = 256;

/// Reads the events of one reply.
pub(crate) trait Decoder: Send {
    /// Takes one event's data, and breaks at the last event.
    fn event(
        &mut self,
        data: &str,
        reply: &mut PartialReply<'_>,
    ) -> Result<ControlFlow<()>, AttemptError>;

    /// Completes the reply, or fails if the events were not a whole reply.
    fn finish(self: Box<Self>, reply: &mut PartialReply<'_>) -> Result<(), AttemptError>;
}

/// A finished part of a reply, as the server gave it.
pub(crate) enum ReceivedPart {
    Text(String),
    Call(ToolCall),
    Reasoning(ReasoningSlot, Box<RawValue>),
}

impl ReceivedPart {
    pub(crate) fn reasoning(
        slot: ReasoningSlot,
        value: &impl Serialize,
    ) -> Result<Self, AttemptError> {
        Ok(Self::Reasoning(slot, to_raw_value(value)?))
    }
}

/// The parts and usage of one attempt's reply, as far as they have arrived.
pub(crate) struct PartialReply<'a> {
    on_chunk: OnChunk<'a>,
    /// The usage of the call's earlier attempts.
    retry_usage: Option<Usage>,
    has_streamed_text: bool,
    has_progressed: bool,
    bytes: usize,
    pub(crate) parts: Vec<ReceivedPart>,
    pub(crate) usage: Option<Usage>,
    pub(crate) truncated: bool,
}

impl<'a> PartialReply<'a> {
    pub(crate) fn new(on_chunk: OnChunk<'a>, retry_usage: Option<Usage>) -> Self {
        Self {
            on_chunk,
            retry_usage,
            has_streamed_text: false,
            has_progressed: false,
            bytes: 0,
            parts: Vec::new(),
            usage: None,
            truncated: false,
        }
    }

    /// Whether more than white space has been streamed to the caller.
    pub(crate) fn has_streamed_text(&self) -> bool {
        self.has_streamed_text
    }

    /// Notes that the model wrote `bytes`, whether or not they are kept.
    pub(crate) fn note_progress(&mut self, bytes: usize) {
        self.has_progressed |= bytes > 0;
    }

    /// Whether the model has written anything since the last call of this method.
    pub(crate) fn take_progress(&mut self) -> bool {
        mem::take(&mut self.has_progressed)
    }

    /// Reports the call's usage so far, so that a cancellation does not lose the count.
    pub(crate) fn report_usage(&mut self) {
        let mut total = self.retry_usage.unwrap_or_default();
        total += self.usage.unwrap_or_default();
        (self.on_chunk)(Chunk::Usage(total));
    }

    /// Counts `bytes` against the limit on a reply's size.
    pub(crate) fn count(&mut self, bytes: usize) -> Result<(), AttemptError> {
        self.note_progress(bytes);
        self.bytes += bytes;
        if self.bytes > REPLY_BYTES { Err(AttemptError::too_large()) } else { Ok(()) }
    }

    /// Adds `more` to a field of a part.
    pub(crate) fn append(&mut self, field: &mut String, more: &str) -> Result<(), AttemptError> {
        self.count(more.len())?;
        field.push_str(more);
        Ok(())
    }

    /// Appends `more` to `text`, and streams `more` to the caller.
    pub(crate) fn stream_text(
        &mut self,
        text: &mut String,
        more: &str,
    ) -> Result<(), AttemptError> {
        self.append(text, more)?;
        if !more.is_empty() {
            self.has_streamed_text |= !more.trim().is_empty();
            (self.on_chunk)(Chunk::Text(more));
        }
        Ok(())
    }

    /// The reply to the prompt with this digest, unless it has neither text nor a call.
    pub(crate) fn take_reply(
        &mut self,
        dialect: &Dialect,
        prompt: Digest,
    ) -> Result<Reply, AttemptError> {
        if !self.has_streamed_text
            && !self.parts.iter().any(|part| matches!(part, ReceivedPart::Call(_)))
        {
            return Err(if self.truncated {
                AttemptError::bad_reply(
                    "the model reached the limit on output tokens before it wrote anything; raise the limit",
                )
            } else {
                AttemptError::bad_reply("the reply was empty").transient()
            });
        }
        let mut parts = Vec::with_capacity(self.parts.len());
        for part in self.parts.drain(..) {
            match part {
                ReceivedPart::Text(text) if text.is_empty() => {}
                ReceivedPart::Text(text) => parts.push(Part::Text(text.into())),
                ReceivedPart::Call(call) => parts.push(Part::ToolCall(call)),
                ReceivedPart::Reasoning(slot, block) => {
                    let unbound = !dialect.has(Quirk::Claude);
                    let (api, model) = (dialect.api, (&dialect.model).into());
                    let authored = StoredReasoning { api, model, slot, unbound, block: &block };
                    let block = JsonText::parse(serde_json::to_string(&authored)?)?;
                    parts.push(Part::Reasoning { block, prompt });
                }
            }
        }
        Ok(Reply {
            parts,
            usage: self.usage,
            retry_usage: self.retry_usage,
            truncated: self.truncated,
        })
    }
}
