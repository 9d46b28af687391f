//! Request bodies. The wire types borrow from the prompt, and write their fields in a fixed order.

mod calls;
mod chat;
mod conversation;
mod messages;

use eve_instr_model::ModelProfile;
use serde::Serialize;

use super::wire::{Api, Wire};
use eve_instr_model::Prompt;

/// Exactly the bytes that a client with this profile sends for `prompt`.
///
/// It is `None` for [`Echo`](super::Echo), which sends nothing, and for a client of your own.
pub fn request_body(profile: &ModelProfile, prompt: &Prompt) -> Option<Vec<u8>> {
    Wire::from_profile(profile).map(|wire| encode(&wire, prompt))
}

pub(super) fn encode(wire: &Wire, prompt: &Prompt) -> Vec<u8> {
    let entries = conversation::entries(wire, prompt);
    match wire.api {
        Api::Chat | Api::Gateway => write(&chat::request(wire, prompt, &entries), prompt),
        Api::Messages => write(&messages::request(wire, prompt, &entries), prompt),
    }
}

fn write(request: &impl Serialize, prompt: &Prompt) -> Vec<u8> {
    // An estimated token is four bytes of text. The fifth is for field names and escapes.
    let mut body = Vec::with_capacity(prompt.tokens() as usize * 5 + 512);
    serde_json::to_writer(&mut body, request).expect("wire types always serialize");
    body
}

fn is_blank(text: &str) -> bool {
    text.chars().all(|c| c.is_whitespace() || matches!(c, '\u{1c}'..='\u{1f}' | '\u{feff}'))
}
