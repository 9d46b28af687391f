//! The model APIs, and the one place that chooses among them.

mod chat;
mod messages;
mod responses;

use eve_instr_model::{ModelProfile, Prompt};

use crate::{
    dialect::{Api, Dialect},
    protocol::Protocol,
    request::{checks, conversation::Conversation},
};

pub(crate) fn of(api: Api) -> &'static Protocol {
    match api {
        Api::Chat | Api::Gateway => &chat::CHAT,
        Api::Messages => &messages::MESSAGES,
        Api::Responses => &responses::RESPONSES,
    }
}

/// Exactly the bytes that a client with this profile sends for `prompt`.
///
/// Returns `None` for [`Echo`](crate::Echo), which sends nothing, and for a client of your own.
pub fn request_body(profile: &ModelProfile, prompt: &Prompt) -> Option<Vec<u8>> {
    let dialect = Dialect::from_profile(profile)?;
    Some((of(dialect.api).encode)(&dialect, prompt, &conversation(&dialect, prompt).entries))
}

/// How many replies in `prompt` have reasoning that [`request_body`] leaves out, because another
/// model wrote it or the prompt before it has changed.
pub fn left_out_thinking(profile: &ModelProfile, prompt: &Prompt) -> usize {
    Dialect::from_profile(profile)
        .map_or(0, |dialect| conversation(&dialect, prompt).left_out_thinking)
}

/// The same bytes as [`request_body`], or why they must not be sent.
pub(crate) fn checked_body(dialect: &Dialect, prompt: &Prompt) -> Result<Vec<u8>, String> {
    checks::check(dialect, &prompt.options)?;
    checks::check_tool_choice(prompt)?;
    let conversation = conversation(dialect, prompt);
    match conversation.plan.refused_input {
        Some(reason) => Err(reason),
        None => Ok((of(dialect.api).encode)(dialect, prompt, &conversation.entries)),
    }
}

fn conversation<'a>(dialect: &'a Dialect, prompt: &'a Prompt) -> Conversation<'a> {
    Conversation::new(dialect, (of(dialect.api).conversation_rules)(dialect, prompt), prompt)
}
