//! OpenAI Chat Completions, as compatible servers and the Vercel AI Gateway speak it.

mod decoder;
mod request;

use eve_instr_model::Prompt;

use crate::{
    dialect::{Api, Dialect, Effort, Quirk},
    protocol::{Protocol, openai_path},
    reply::partial::Decoder,
    request::{
        calls::IdRule,
        conversation::{ConversationRules, RequestMessage},
    },
};

pub(super) struct Chat;

impl Protocol for Chat {
    fn adapt(&self, dialect: &mut Dialect) {
        // OpenAI's models take `max` only on Responses.
        if dialect.provider == "openai" && dialect.has(Quirk::OpenaiSchemas) {
            dialect.effort = dialect.effort.map(|effort| effort.min(Effort::Xhigh));
        }
        let thinks = dialect.effort.is_some_and(|effort| effort != Effort::None);
        dialect.add_if(thinks && dialect.has(Quirk::Claude), Quirk::NoSampling);
        dialect.add_if(dialect.api == Api::Gateway, Quirk::MaxTokens);
        let relays_to_claude = dialect.provider == "openrouter" && dialect.has(Quirk::Claude);
        dialect.add_if(relays_to_claude, Quirk::CacheBreakpoints);
    }

    fn path(&self, base: &str) -> String {
        openai_path(base, "/chat/completions")
    }

    fn conversation_rules(&self, dialect: &Dialect, prompt: &Prompt) -> ConversationRules {
        let ids = if dialect.has(Quirk::MistralTurns) {
            IdRule::Mistral
        } else if dialect.model.starts_with("anthropic/") {
            IdRule::Anthropic
        } else {
            IdRule::Openai
        };
        let is_gateway = dialect.api == Api::Gateway;
        let alternates = prompt.options.merge_user_messages || dialect.has(Quirk::MistralTurns);
        ConversationRules {
            ids,
            reply_may_lead: !(is_gateway || alternates || dialect.has(Quirk::Claude)),
            reply_may_end_in_reasoning: true,
            input_may_follow_result: !alternates,
            results_hold_files: false,
        }
    }

    fn encode(
        &self,
        dialect: &Dialect,
        prompt: &Prompt,
        entries: &[RequestMessage<'_>],
    ) -> Vec<u8> {
        request::encode(dialect, prompt, entries)
    }

    fn decoder(&self, _: &Dialect) -> Box<dyn Decoder> {
        Box::<decoder::ChatDecoder>::default()
    }
}
