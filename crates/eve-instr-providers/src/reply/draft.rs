//! A reply while it arrives.

use std::{mem, ops::ControlFlow};

use eve_instr_model::{
    Chunk, Digest, JsonText, OnChunk, Part, Reply, ToolCall, Usage, limits::REPLY_BYTES,
};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::failure::Failure;
use crate::wire::{Authored, Quirk, Slot, Wire};

/// What a part counts for beside its text, so that empty ones cannot pile up.
pub(crate) const PART_BYTES: usize = 256;

/// Reads the events of one reply.
pub(crate) trait Decoder: Send {
    /// Takes one event's data, and breaks at the last event.
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<ControlFlow<()>, Failure>;

    /// Completes the draft, or fails if the events were not a whole reply.
    fn finish(self: Box<Self>, draft: &mut Draft<'_>) -> Result<(), Failure>;
}

/// A finished part of a reply, as the server gave it.
pub(crate) enum Received {
    Text(String),
    Call(ToolCall),
    Reasoning(Slot, Box<RawValue>),
}

impl Received {
    pub(crate) fn reasoning(slot: Slot, value: &impl Serialize) -> Result<Self, Failure> {
        Ok(Self::Reasoning(slot, to_raw_value(value)?))
    }
}

pub(crate) struct Draft<'a> {
    on_chunk: OnChunk<'a>,
    /// What the call's earlier attempts used.
    retry_usage: Option<Usage>,
    has_spoken: bool,
    has_progressed: bool,
    bytes: usize,
    pub(crate) parts: Vec<Received>,
    pub(crate) usage: Option<Usage>,
    pub(crate) truncated: bool,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(on_chunk: OnChunk<'a>, retry_usage: Option<Usage>) -> Self {
        Self {
            on_chunk,
            retry_usage,
            has_spoken: false,
            has_progressed: false,
            bytes: 0,
            parts: Vec::new(),
            usage: None,
            truncated: false,
        }
    }

    /// Whether more than white space has been passed on.
    pub(crate) fn has_spoken(&self) -> bool {
        self.has_spoken
    }

    /// Notes that the model wrote `bytes`, whether or not they are kept.
    pub(crate) fn note_progress(&mut self, bytes: usize) {
        self.has_progressed |= bytes > 0;
    }

    /// Whether the model has written anything since this was last asked.
    pub(crate) fn take_progress(&mut self) -> bool {
        mem::take(&mut self.has_progressed)
    }

    /// Passes on what the call has used so far, so that a cancellation does not lose the count.
    pub(crate) fn report_usage(&mut self) {
        let mut total = self.retry_usage.unwrap_or_default();
        total += self.usage.unwrap_or_default();
        (self.on_chunk)(Chunk::Usage(total));
    }

    /// Counts `bytes` against the limit on a reply's size.
    pub(crate) fn count(&mut self, bytes: usize) -> Result<(), Failure> {
        self.note_progress(bytes);
        self.bytes += bytes;
        if self.bytes > REPLY_BYTES { Err(Failure::too_large()) } else { Ok(()) }
    }

    /// Adds `more` to a field of a part.
    pub(crate) fn append(&mut self, field: &mut String, more: &str) -> Result<(), Failure> {
        self.count(more.len())?;
        field.push_str(more);
        Ok(())
    }

    /// Adds `more` to text, and passes it on.
    pub(crate) fn speak(&mut self, text: &mut String, more: &str) -> Result<(), Failure> {
        self.append(text, more)?;
        if !more.is_empty() {
            self.has_spoken |= !more.trim().is_empty();
            (self.on_chunk)(Chunk::Text(more));
        }
        Ok(())
    }

    /// The reply to the prompt with this digest, unless it has neither text nor a call.
    pub(crate) fn take_reply(&mut self, wire: &Wire, prompt: Digest) -> Result<Reply, Failure> {
        if !self.has_spoken && !self.parts.iter().any(|part| matches!(part, Received::Call(_))) {
            return Err(if self.truncated {
                Failure::bad_reply(
                    "the model reached the limit on output tokens before it wrote anything; raise the limit",
                )
            } else {
                Failure::bad_reply("the reply was empty").passing()
            });
        }
        let mut parts = Vec::with_capacity(self.parts.len());
        for part in self.parts.drain(..) {
            match part {
                Received::Text(text) if text.is_empty() => {}
                Received::Text(text) => parts.push(Part::Text(text.into())),
                Received::Call(call) => parts.push(Part::ToolCall(call)),
                Received::Reasoning(slot, block) => {
                    let unbound = !wire.has(Quirk::Claude);
                    let (api, model) = (wire.api, (&wire.model).into());
                    let authored = Authored { api, model, slot, unbound, block: &block };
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
