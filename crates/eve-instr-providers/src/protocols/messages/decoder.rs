//! The events of Anthropic Messages.

use std::{collections::BTreeMap, ops::ControlFlow};

use eve_instr_model::{FailureKind, JsonText, Part, ToolCall, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    dialect::{Quirk, ReasoningSlot},
    reply::{
        failure::AttemptError,
        partial::{Decoder, PART_BYTES, PartialReply},
    },
};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    MessageStart {
        message: MessageHead,
    },
    ContentBlockStart {
        index: u64,
        content_block: Block,
    },
    ContentBlockDelta {
        index: u64,
        delta: Delta,
    },
    MessageDelta {
        delta: StopDelta,
        usage: Option<TokenCounts>,
    },
    MessageStop,
    Error,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct MessageHead {
    usage: Option<TokenCounts>,
}

#[derive(Deserialize)]
struct StopDelta {
    stop_reason: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text {
        #[serde(default)]
        text: String,
    },
    ToolUse {
        #[serde(default)]
        id: String,
        name: String,
        /// Empty from Anthropic. Some compatible servers give the arguments here, and no deltas.
        #[serde(default)]
        input: Value,
        #[serde(skip)]
        arguments: String,
    },
    Thinking {
        #[serde(default)]
        thinking: String,
        #[serde(default)]
        signature: String,
    },
    RedactedThinking {
        data: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Delta {
    #[serde(rename = "text_delta")]
    Text { text: String },
    #[serde(rename = "input_json_delta")]
    Json { partial_json: String },
    #[serde(rename = "thinking_delta")]
    Thinking { thinking: String },
    #[serde(rename = "signature_delta")]
    Signature { signature: String },
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct TokenCounts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
}

#[derive(Default)]
pub(super) struct MessagesDecoder {
    blocks: BTreeMap<u64, Block>,
    counts: TokenCounts,
    stop_reason: Option<String>,
}

impl Decoder for MessagesDecoder {
    fn event(
        &mut self,
        data: &str,
        reply: &mut PartialReply<'_>,
    ) -> Result<ControlFlow<()>, AttemptError> {
        let event = serde_json::from_str(data).map_err(|error| {
            // A compatible server may wrap an error as Chat Completions does, with no `type`.
            if data.contains("\"error\"") { AttemptError::of_event(data) } else { error.into() }
        })?;
        match event {
            Event::MessageStart { message } => self.counts.update(message.usage),
            Event::ContentBlockStart { index, mut content_block } => {
                reply.count(PART_BYTES)?;
                match &mut content_block {
                    Block::Text { text } => {
                        let opening = std::mem::take(text);
                        reply.stream_text(text, &opening)?;
                    }
                    _ => reply.count(data.len())?,
                }
                self.blocks.insert(index, content_block);
            }
            Event::ContentBlockDelta { index, delta } => self.add(index, delta, reply)?,
            Event::MessageDelta { delta, usage } => {
                self.stop_reason = delta.stop_reason.or(self.stop_reason.take());
                self.counts.update(usage);
            }
            Event::MessageStop => return Ok(ControlFlow::Break(())),
            Event::Error => return Err(AttemptError::of_event(data)),
            Event::Other => {}
        }
        reply.received.usage = self.counts.into_usage();
        Ok(ControlFlow::Continue(()))
    }

    fn finish(
        self: Box<Self>,
        is_closed: bool,
        reply: &mut PartialReply<'_>,
    ) -> Result<(), AttemptError> {
        match self.stop_reason.as_deref().filter(|_| is_closed) {
            None => return Err(AttemptError::cut()),
            Some("model_context_window_exceeded") => {
                let message = "the window filled up during the reply";
                return Err(AttemptError::new(FailureKind::Overflow, message));
            }
            Some("refusal") => {
                return Err(AttemptError::new(
                    FailureKind::Declined,
                    "the model declined to answer",
                ));
            }
            Some("end_turn" | "tool_use" | "stop_sequence") => {}
            Some("max_tokens") => reply.received.truncated = true,
            Some("schema_enforcement_failed") => {
                return Err(
                    AttemptError::bad_reply("the model could not keep to the schema").transient()
                );
            }
            Some(other) => return Err(AttemptError::unknown_ending(other)),
        }
        for block in self.blocks.into_values() {
            match block {
                Block::Text { text } => reply.add_text(text),
                Block::ToolUse { id, name, input, mut arguments } => {
                    if arguments.is_empty() && input.as_object().is_some_and(|it| !it.is_empty()) {
                        arguments = JsonText::from(input).as_str().into();
                    }
                    reply.received.parts.push(Part::ToolCall(ToolCall { id, name, arguments }));
                }
                // Drop unsigned thinking: it comes from a compatible server, and Anthropic refuses it.
                Block::Thinking { signature, .. }
                    if signature.is_empty() && !reply.dialect.has(Quirk::ReasoningContent) => {}
                Block::Thinking { .. } | Block::RedactedThinking { .. } => {
                    reply.add_reasoning(ReasoningSlot::Block, &block)?;
                }
                Block::Other => {}
            }
        }
        Ok(())
    }
}

impl MessagesDecoder {
    fn add(
        &mut self,
        index: u64,
        delta: Delta,
        reply: &mut PartialReply<'_>,
    ) -> Result<(), AttemptError> {
        match (self.blocks.get_mut(&index), delta) {
            (Some(Block::Text { text }), Delta::Text { text: more }) => {
                reply.stream_text(text, &more)
            }
            (Some(Block::ToolUse { arguments: field, .. }), Delta::Json { partial_json: more })
            | (Some(Block::Thinking { thinking: field, .. }), Delta::Thinking { thinking: more })
            | (
                Some(Block::Thinking { signature: field, .. }),
                Delta::Signature { signature: more },
            ) => reply.append(field, &more),
            (Some(Block::Other), _) | (_, Delta::Other) => {
                reply.note_progress(PART_BYTES);
                Ok(())
            }
            _ => Err(AttemptError::bad_reply("the server added to a block that it had not begun")),
        }
    }
}

impl TokenCounts {
    /// Applies a later event's counts. They are running totals, and a missing field keeps its value.
    fn update(&mut self, later: Option<Self>) {
        let later = later.unwrap_or_default();
        for (count, later) in [
            (&mut self.input_tokens, later.input_tokens),
            (&mut self.output_tokens, later.output_tokens),
            (&mut self.cache_read_input_tokens, later.cache_read_input_tokens),
            (&mut self.cache_creation_input_tokens, later.cache_creation_input_tokens),
        ] {
            *count = later.or(*count);
        }
    }

    fn into_usage(self) -> Option<Usage> {
        let (cache_read, cache_write) =
            (self.cache_read_input_tokens, self.cache_creation_input_tokens);
        let input = [self.input_tokens, cache_read, cache_write].into_iter().flatten();
        let input = input.fold(0, u64::saturating_add);
        let output = self.output_tokens.unwrap_or_default();
        (input > 0).then_some(Usage { input, output, cache_read, cache_write })
    }
}
