//! OpenAI Responses, with nothing kept at the server.

mod decoder;
mod request;

use eve_instr_model::Prompt;

use crate::{
    dialect::{Dialect, Quirk},
    protocol::{Protocol, openai_path},
    reply::partial::Decoder,
    request::{
        calls::IdRule,
        conversation::{ConversationRules, RequestMessage},
    },
};

pub(super) struct Responses;

impl Protocol for Responses {
    fn adapt(&self, dialect: &mut Dialect) {
        dialect.quirks.insert(Quirk::OpenaiSchemas);
    }

    fn path(&self, base: &str) -> String {
        openai_path(base, "/responses")
    }

    fn conversation_rules(&self, _: &Dialect, prompt: &Prompt) -> ConversationRules {
        let alternates = prompt.options.merge_user_messages;
        ConversationRules {
            ids: IdRule::Openai,
            reply_may_lead: !alternates,
            reply_may_end_in_reasoning: false,
            input_may_follow_result: !alternates,
            results_hold_files: true,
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
        Box::<decoder::ResponsesDecoder>::default()
    }
}
