//! OpenAI Responses, used statelessly (`store: false`).

mod decoder;
mod request;

use eve_instr_model::Prompt;

use crate::{
    dialect::{Dialect, Quirk},
    protocol::{Protocol, bearer, openai_path},
    request::{calls::CallIdRule, conversation::ConversationRules},
};

pub(super) const RESPONSES: Protocol = Protocol {
    adapt: |dialect| _ = dialect.quirks.insert(Quirk::OpenaiSchemas),
    path: |base| openai_path(base, "/responses"),
    headers: &[],
    feature_header: |_| None,
    key_header: bearer,
    conversation_rules,
    encode: request::encode,
    decoder: || Box::<decoder::ResponsesDecoder>::default(),
};

fn conversation_rules(_: &Dialect, prompt: &Prompt) -> ConversationRules {
    let alternates = prompt.options.merge_user_messages;
    ConversationRules {
        ids: CallIdRule::Openai,
        reply_may_lead: !alternates,
        reply_may_end_in_reasoning: false,
        input_may_follow_result: !alternates,
        results_hold_files: true,
    }
}
