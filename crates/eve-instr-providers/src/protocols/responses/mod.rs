//! OpenAI Responses, with nothing kept at the server.

mod events;
mod request;

use eve_instr_model::Prompt;

use crate::{
    protocol::{Protocol, openai_path},
    reply::draft::Decoder,
    request::{
        calls::IdRule,
        conversation::{Entry, Form},
    },
    wire::{Quirk, Wire},
};

pub(super) struct Responses;

impl Protocol for Responses {
    fn fit(&self, wire: &mut Wire) {
        wire.quirks.insert(Quirk::OpenaiSchemas);
    }

    fn path(&self, base: &str) -> String {
        openai_path(base, "/responses")
    }

    fn form(&self, _: &Wire, prompt: &Prompt) -> Form {
        let alternates = prompt.options.merge_user_messages;
        Form {
            ids: IdRule::Openai,
            reply_may_lead: !alternates,
            reply_may_end_in_thought: false,
            input_may_follow_result: !alternates,
            results_hold_files: true,
        }
    }

    fn encode(&self, wire: &Wire, prompt: &Prompt, entries: &[Entry<'_>]) -> Vec<u8> {
        request::encode(wire, prompt, entries)
    }

    fn decoder(&self, _: &Wire) -> Box<dyn Decoder> {
        Box::<events::Events>::default()
    }
}
