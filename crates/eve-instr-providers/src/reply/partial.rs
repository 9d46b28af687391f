//! A reply that is still streaming in.

use std::{mem, ops::ControlFlow};

use eve_instr_model::{
    Chunk, Digest, JsonText, OnChunk, Part, Reply, Usage, is_blank, limits::REPLY_BYTES,
};
use serde::Serialize;
use serde_json::value::to_raw_value;

use super::failure::AttemptError;
use crate::dialect::{Dialect, Quirk, ReasoningSlot, StoredReasoning};

/// The size charged for each part beside its text, so that empty parts also reach the size limit.
pub(crate) const PART_BYTES: usize = 256;

/// Reads the events of one reply.
pub(crate) trait Decoder: Send {
    /// Decodes one event's data. Returns `Break` for the protocol's final event.
    fn event(
        &mut self,
        data: &str,
        reply: &mut PartialReply<'_>,
    ) -> Result<ControlFlow<()>, AttemptError>;

    /// Completes the reply, or fails if the events were not a whole reply. `is_closed` says whether the
    /// protocol's final event arrived.
    fn finish(
        self: Box<Self>,
        is_closed: bool,
        reply: &mut PartialReply<'_>,
    ) -> Result<(), AttemptError>;
}

/// The parts and usage of one attempt's reply, as far as they have arrived.
pub(crate) struct PartialReply<'a> {
    on_chunk: OnChunk<'a>,
    pub(crate) dialect: &'a Dialect,
    /// The digest of the prompt that is being answered.
    prompt: Digest,
    has_streamed_text: bool,
    has_progressed: bool,
    bytes: usize,
    pub(crate) received: Reply,
}

impl<'a> PartialReply<'a> {
    pub(crate) fn new(
        on_chunk: OnChunk<'a>,
        dialect: &'a Dialect,
        prompt: Digest,
        retry_usage: Option<Usage>,
    ) -> Self {
        Self {
            on_chunk,
            dialect,
            prompt,
            has_streamed_text: false,
            has_progressed: false,
            bytes: 0,
            received: Reply { retry_usage, ..Reply::default() },
        }
    }

    /// Whether more than white space has been streamed to the caller.
    pub(crate) fn has_streamed_text(&self) -> bool {
        self.has_streamed_text
    }

    /// Records `bytes` of output as progress against the stall timeout, even if the output is discarded.
    pub(crate) fn note_progress(&mut self, bytes: usize) {
        self.has_progressed |= bytes > 0;
    }

    /// Whether the model has written anything since the last call of this method.
    pub(crate) fn take_progress(&mut self) -> bool {
        mem::take(&mut self.has_progressed)
    }

    /// The usage of all the call's attempts so far.
    pub(crate) fn total_usage(&self) -> Option<Usage> {
        let Reply { usage, retry_usage, .. } = self.received;
        let mut total = retry_usage.unwrap_or_default();
        total += usage.unwrap_or_default().consistent();
        usage.or(retry_usage).and(Some(total))
    }

    /// Reports the call's usage so far, so that a cancellation does not lose the count.
    pub(crate) fn report_usage(&mut self) {
        let total = self.total_usage().unwrap_or_default();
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
            self.has_streamed_text |= !is_blank(more);
            (self.on_chunk)(Chunk::Text(more));
        }
        Ok(())
    }

    /// Adds a finished text part, whose content has already been streamed.
    pub(crate) fn add_text(&mut self, text: String) {
        self.received.parts.extend((!text.is_empty()).then(|| Part::Text(text.into())));
    }

    /// Adds a reasoning part, serialized as [`StoredReasoning`].
    pub(crate) fn add_reasoning(
        &mut self,
        slot: ReasoningSlot,
        value: &impl Serialize,
    ) -> Result<(), AttemptError> {
        let (api, model) = (self.dialect.api, (&self.dialect.model).into());
        let (unbound, block) = (!self.dialect.has(Quirk::Claude), &to_raw_value(value)?);
        let stored = serde_json::to_string(&StoredReasoning { api, model, slot, unbound, block })?;
        self.received
            .parts
            .push(Part::Reasoning { block: JsonText::parse(stored)?, prompt: self.prompt });
        Ok(())
    }

    /// Takes the finished reply. Fails if it has neither text nor a tool call.
    pub(crate) fn take_reply(&mut self) -> Result<Reply, AttemptError> {
        let has_call = self.received.parts.iter().any(|part| matches!(part, Part::ToolCall(_)));
        if !self.has_streamed_text && !has_call {
            return Err(if self.received.truncated {
                AttemptError::bad_reply(
                    "the model reached the limit on output tokens before it wrote anything; raise the limit",
                )
            } else {
                AttemptError::bad_reply("the reply was empty").transient()
            });
        }
        Ok(mem::take(&mut self.received))
    }
}
