//! The model APIs, and the one place that chooses among them.

mod chat;
mod messages;
mod responses;

use eve_instr_model::{ModelProfile, Prompt};

use crate::{
    protocol::Protocol,
    request::{checks, conversation::Conversation},
    wire::{Api, Wire},
};

pub(crate) fn of(wire: &Wire) -> &'static dyn Protocol {
    match wire.api {
        Api::Chat => &chat::Chat { is_gateway: false },
        Api::Gateway => &chat::Chat { is_gateway: true },
        Api::Messages => &messages::Messages,
        Api::Responses => &responses::Responses,
    }
}

/// Exactly the bytes that a client with this profile sends for `prompt`.
///
/// It is `None` for [`Echo`](crate::Echo), which sends nothing, and for a client of your own.
pub fn request_body(profile: &ModelProfile, prompt: &Prompt) -> Option<Vec<u8>> {
    let wire = Wire::from_profile(profile)?;
    Some(of(&wire).encode(&wire, prompt, &conversation(&wire, prompt).entries))
}

/// How many replies in `prompt` have reasoning that [`request_body`] leaves out, because another
/// model wrote it or the prompt before it has changed.
pub fn left_out_thinking(profile: &ModelProfile, prompt: &Prompt) -> usize {
    Wire::from_profile(profile).map_or(0, |wire| conversation(&wire, prompt).left_out_thinking)
}

/// The same bytes as [`request_body`], or why they must not be sent.
pub(crate) fn checked_body(wire: &Wire, prompt: &Prompt) -> Result<Vec<u8>, String> {
    checks::check(wire, &prompt.options)?;
    checks::check_tool_choice(prompt)?;
    let conversation = conversation(wire, prompt);
    match conversation.refused_input {
        Some(reason) => Err(reason),
        None => Ok(of(wire).encode(wire, prompt, &conversation.entries)),
    }
}

fn conversation<'a>(wire: &Wire, prompt: &'a Prompt) -> Conversation<'a> {
    Conversation::new(wire, of(wire).form(wire, prompt), prompt)
}
