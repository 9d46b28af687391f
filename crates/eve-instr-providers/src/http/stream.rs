//! Reads a stream of events into a reply, whatever the protocol.

use std::{collections::HashSet, num::NonZeroUsize, ops::ControlFlow, time::Duration};

use eve_instr_model::{Digest, JsonText, Part, ToolCall, Usage, limits::REPLY_BYTES};
use reqwest::Response;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use sse_core::{SseDecoder, SseEvent};

use super::failure::Failure;
use crate::wire::{Authored, Wire};
use eve_instr_model::Reply;

const EVENT_BYTES: NonZeroUsize = NonZeroUsize::new(2 * REPLY_BYTES).expect("a positive limit");
/// Ends a stream that goes on without adding to the reply. Framing is most of any stream.
const STREAM_BYTES: usize = 32 * REPLY_BYTES;
/// What a part counts for beside its text, so that empty ones cannot pile up.
pub(super) const PART_BYTES: usize = 256;
/// How long the end of the body is awaited after the last event, to keep the connection.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(200);

pub(super) type OnText<'a> = &'a mut (dyn for<'text> FnMut(&'text str) + Send);

/// The events of one API.
pub(super) trait Protocol {
    /// Takes one event's data, and breaks at the last event.
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<ControlFlow<()>, Failure>;

    /// Completes the draft, or fails if the events were not a whole reply.
    fn finish(self, draft: &mut Draft<'_>) -> Result<(), Failure>;
}

pub(super) async fn read(
    mut response: Response,
    mut protocol: impl Protocol,
    draft: &mut Draft<'_>,
) -> Result<(), Failure> {
    let mut decoder = SseDecoder::with_limit(EVENT_BYTES);
    let mut received = 0;
    while let Some(mut chunk) = response.chunk().await? {
        received += chunk.len();
        if received > STREAM_BYTES {
            return Err(too_long());
        }
        while let Some(event) = decoder.next(&mut chunk) {
            let SseEvent::Message(event) = event.map_err(|_| too_long())? else { continue };
            if event.event == "error" {
                return Err(Failure::of_event(&event.data));
            }
            if !event.data.is_empty() && protocol.event(&event.data, draft)?.is_break() {
                let drain = async { while let Ok(Some(_)) = response.chunk().await {} };
                // The reply is whole either way; a timeout costs only the connection.
                _ = tokio::time::timeout(DRAIN_TIMEOUT, drain).await;
                return protocol.finish(draft);
            }
        }
    }
    protocol.finish(draft)
}

fn too_long() -> Failure {
    Failure::lasting(format!("the reply is over the limit of {} MiB", REPLY_BYTES >> 20))
}

/// A finished part of a reply, as the server gave it.
pub(super) enum Piece {
    Text(String),
    Call(ToolCall),
    Reasoning(Box<RawValue>),
}

impl Piece {
    pub(super) fn reasoning(block: &impl Serialize) -> Result<Self, Failure> {
        Ok(Self::Reasoning(to_raw_value(block)?))
    }
}

/// A reply while it arrives.
pub(super) struct Draft<'a> {
    on_text: OnText<'a>,
    has_spoken: bool,
    bytes: usize,
    pub(super) pieces: Vec<Piece>,
    pub(super) usage: Option<Usage>,
    pub(super) truncated: bool,
}

impl<'a> Draft<'a> {
    pub(super) fn new(on_text: OnText<'a>) -> Self {
        let pieces = Vec::new();
        Self { on_text, has_spoken: false, bytes: 0, pieces, usage: None, truncated: false }
    }

    pub(super) fn has_spoken(&self) -> bool {
        self.has_spoken
    }

    /// Counts `bytes` against the limit on a reply's size.
    pub(super) fn count(&mut self, bytes: usize) -> Result<(), Failure> {
        self.bytes += bytes;
        if self.bytes > REPLY_BYTES { Err(too_long()) } else { Ok(()) }
    }

    /// Adds `more` to a field of a part.
    pub(super) fn append(&mut self, field: &mut String, more: &str) -> Result<(), Failure> {
        self.count(more.len())?;
        field.push_str(more);
        Ok(())
    }

    /// Adds `more` to text, and passes it on.
    pub(super) fn speak(&mut self, text: &mut String, more: &str) -> Result<(), Failure> {
        self.append(text, more)?;
        if !more.is_empty() {
            self.has_spoken = true;
            (self.on_text)(more);
        }
        Ok(())
    }

    pub(super) fn into_reply(mut self, wire: &Wire, prompt: Digest) -> Reply {
        // A call that was cut before its arguments must not pass for a call that has none.
        self.pieces.pop_if(|last| {
            self.truncated && matches!(last, Piece::Call(call) if call.arguments.is_empty())
        });
        let mut ids = HashSet::new();
        let parts = self.pieces.into_iter().filter_map(|piece| match piece {
            Piece::Text(text) => (!text.is_empty()).then(|| Part::Text(text.into())),
            Piece::Call(mut call) => {
                // Some compatible servers give no id, or one id to several calls.
                if call.id.is_empty() || ids.contains(&call.id) {
                    call.id = format!("call_{prompt:.16}_{}", ids.len());
                }
                ids.insert(call.id.clone());
                if call.arguments.is_empty() {
                    call.arguments = "{}".into();
                }
                Some(Part::ToolCall(call))
            }
            Piece::Reasoning(block) => {
                let authored =
                    Authored { api: wire.api, model: (&wire.model).into(), block: &block };
                let block = serde_json::to_string(&authored).and_then(JsonText::parse).ok()?;
                Some(Part::Reasoning { block, prompt })
            }
        });
        Reply { parts: parts.collect(), usage: self.usage, truncated: self.truncated }
    }
}
