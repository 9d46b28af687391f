//! OpenAI Chat Completions, as compatible servers and the Vercel AI Gateway speak it.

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
    wire::{Effort, Quirk, Wire},
};

pub(super) struct Chat {
    pub(super) is_gateway: bool,
}

impl Protocol for Chat {
    fn fit(&self, wire: &mut Wire) {
        // OpenAI's models take `max` only on Responses.
        if wire.provider == "openai" && wire.has(Quirk::OpenaiSchemas) {
            wire.effort = wire.effort.map(|effort| effort.min(Effort::Xhigh));
        }
        let thinks = wire.effort.is_some_and(|effort| effort != Effort::None);
        wire.add_if(thinks && wire.has(Quirk::Claude), Quirk::NoSampling);
        wire.add_if(self.is_gateway, Quirk::MaxTokens);
        let relays_to_claude = wire.provider == "openrouter" && wire.has(Quirk::Claude);
        wire.add_if(relays_to_claude, Quirk::CacheBreakpoints);
    }

    fn path(&self, base: &str) -> String {
        openai_path(base, "/chat/completions")
    }

    fn form(&self, wire: &Wire, prompt: &Prompt) -> Form {
        let ids = if wire.has(Quirk::MistralTurns) {
            IdRule::Mistral
        } else if wire.model.starts_with("anthropic/") {
            IdRule::Anthropic
        } else {
            IdRule::Openai
        };
        let alternates = prompt.options.merge_user_messages || wire.has(Quirk::MistralTurns);
        Form {
            ids,
            reply_may_lead: !(self.is_gateway || alternates || wire.has(Quirk::Claude)),
            reply_may_end_in_thought: true,
            input_may_follow_result: !alternates,
            results_hold_files: false,
        }
    }

    fn encode(&self, wire: &Wire, prompt: &Prompt, entries: &[Entry<'_>]) -> Vec<u8> {
        request::encode(wire, self.is_gateway, prompt, entries)
    }

    fn decoder(&self, _: &Wire) -> Box<dyn Decoder> {
        Box::<events::Events>::default()
    }
}
