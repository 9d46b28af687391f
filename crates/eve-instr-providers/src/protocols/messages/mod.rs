//! Anthropic Messages.

mod betas;
mod decoder;
mod request;
mod thinking;

use crate::{
    dialect::{Dialect, Effort, Quirk},
    protocol::Protocol,
    request::{calls::CallIdRule, conversation::ConversationRules, options::model_options},
};

pub(super) const MESSAGES: Protocol = Protocol {
    adapt,
    path,
    headers: &[("anthropic-version", "2023-06-01")],
    feature_header: |options| {
        let betas = betas::needed(&model_options(options)).join(",");
        (!betas.is_empty()).then_some(("anthropic-beta", betas))
    },
    key_header: |key| ("x-api-key", key.into()),
    conversation_rules: |_, _| ConversationRules {
        ids: CallIdRule::Anthropic,
        reply_may_lead: false,
        reply_may_end_in_reasoning: false,
        input_may_follow_result: true,
        results_hold_files: true,
    },
    encode: request::encode,
    decoder: || Box::<decoder::MessagesDecoder>::default(),
};

fn adapt(dialect: &mut Dialect) {
    if dialect.model.starts_with("claude-") {
        // The gateway, and so eve, writes `4.5` where Anthropic writes `4-5`.
        dialect.model = dialect.model.replace('.', "-");
    }
    // Any name may be an alias for Claude, unless `ReasoningContent` marks it as another model.
    dialect.add_if(!dialect.has(Quirk::ReasoningContent), Quirk::Claude);
    // This API has no effort below `low`. Without an effort, no thinking is asked for.
    let effort = dialect.effort.filter(|effort| *effort != Effort::None);
    dialect.effort = effort.map(|effort| effort.max(Effort::Low));
}

/// Appends `/v1/messages`, as Anthropic's clients do. The base URL may already end in `/v1`, or in the
/// whole path.
fn path(base: &str) -> String {
    match base.strip_suffix("/messages") {
        Some(_) => base.into(),
        None => format!("{}/v1/messages", base.strip_suffix("/v1").unwrap_or(base)),
    }
}
