//! Turns any history into a conversation that providers accept.
//!
//! What is sent for a message depends only on what precedes it. A growing history therefore keeps
//! its prefix, on which both prompt caches and reasoning blocks rely.

use std::borrow::Cow;

use eve_instr_model::{Message, MessageRole, Part, ToolOutput};
use serde_json::value::RawValue;

use super::{
    calls::{Call, CallIds},
    is_blank,
};
use crate::wire::{Api, Authored, Wire};
use eve_instr_model::Prompt;

/// Stands where a provider needs a user's message and history has none.
const NO_INPUT: &str = "(no message)";

pub(super) enum Entry<'a> {
    /// Never blank.
    Input(Cow<'a, str>),
    /// Never empty.
    Reply(Vec<Piece<'a>>),
    Result {
        id: Cow<'a, str>,
        output: &'a ToolOutput,
    },
}

pub(super) enum Piece<'a> {
    /// Never blank.
    Text(&'a str),
    Call(Call<'a>),
    Reasoning(&'a RawValue),
}

pub(super) fn entries<'a>(wire: &Wire, prompt: &'a Prompt) -> Vec<Entry<'a>> {
    let mut entries = Vec::with_capacity(prompt.messages.len() + 2);
    let mut ids = CallIds::new(wire);
    for (index, message) in prompt.messages.iter().enumerate() {
        match message.role() {
            MessageRole::User => {
                let text = message.text();
                if !is_blank(&text) {
                    entries.push(Entry::Input(text));
                }
            }
            MessageRole::Assistant => {
                let pieces = pieces(wire, prompt, index, message, &mut ids);
                if pieces.is_empty() {
                    continue;
                }
                // Only plain Chat Completions lets a reply come first, or follow another.
                if wire.api != Api::Chat {
                    ensure_input(&mut entries);
                }
                entries.push(Entry::Reply(pieces));
            }
            MessageRole::Tool => {
                entries.extend(message.parts.iter().filter_map(|part| match part {
                    Part::ToolResult { call, output } => {
                        Some(Entry::Result { id: ids.answer(call), output })
                    }
                    _ => None,
                }));
            }
        }
    }
    ensure_input(&mut entries);
    entries
}

fn ensure_input(entries: &mut Vec<Entry<'_>>) {
    if matches!(entries.last(), None | Some(Entry::Reply(_))) {
        entries.push(Entry::Input(NO_INPUT.into()));
    }
}

fn pieces<'a>(
    wire: &Wire,
    prompt: &Prompt,
    index: usize,
    reply: &'a Message,
    ids: &mut CallIds<'a>,
) -> Vec<Piece<'a>> {
    let mut pieces = Vec::with_capacity(reply.parts.len());
    pieces.extend(reply.parts.iter().filter_map(|part| match part {
        Part::Text(text) if !is_blank(text) => Some(Piece::Text(text)),
        Part::ToolCall(call) => Some(Piece::Call(Call::new(call, ids))),
        Part::Reasoning { block, prompt: after } if *after == prompt.digest_before(index) => {
            let authored: Authored<'_> = serde_json::from_str(block.as_str()).ok()?;
            let own = authored.api == wire.api && authored.model == wire.model;
            own.then_some(Piece::Reasoning(authored.block))
        }
        _ => None,
    }));
    // Anthropic refuses a reply that ends in thought, as one that ran out of tokens can.
    while wire.api == Api::Messages && matches!(pieces.last(), Some(Piece::Reasoning(_))) {
        pieces.pop();
    }
    if pieces.iter().all(|piece| matches!(piece, Piece::Reasoning(_))) {
        pieces.clear();
    }
    pieces
}
