//! OpenAI Chat Completions, as compatible servers and the Vercel AI Gateway speak it.

mod decoder;
mod request;

use eve_instr_model::Prompt;

use crate::{
    dialect::{Api, Dialect, Effort, Quirk},
    protocol::{Protocol, bearer, openai_path},
    request::{calls::CallIdRule, conversation::ConversationRules},
};

pub(super) const CHAT: Protocol = Protocol {
    adapt,
    path: |base| openai_path(base, "/chat/completions"),
    headers: &[],
    feature_header: |_| None,
    key_header: bearer,
    conversation_rules,
    encode: request::encode,
    decoder: || Box::<decoder::ChatDecoder>::default(),
};

fn adapt(dialect: &mut Dialect) {
    // OpenAI's models accept the effort `max` only on Responses.
    if dialect.provider == "openai" && dialect.has(Quirk::OpenaiSchemas) {
        dialect.effort = dialect.effort.map(|effort| effort.min(Effort::Xhigh));
    }
    let relays_to_claude = dialect.provider == "openrouter" && dialect.has(Quirk::Claude);
    dialect.add_if(relays_to_claude, Quirk::CacheBreakpoints);
}

fn conversation_rules(dialect: &Dialect, prompt: &Prompt) -> ConversationRules {
    let ids = if dialect.has(Quirk::MistralTurns) {
        CallIdRule::Mistral
    } else if dialect.model.starts_with("anthropic/") {
        // Not `Quirk::Claude`: stored calls must keep their bytes, and format 1 has no quirks.
        CallIdRule::Anthropic
    } else {
        CallIdRule::Openai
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
