//! The option mapping of calls stored in format 2: each option is sent in snake case, whether or not
//! the API has such a field. It exists only to rebuild those calls, and must not change.

use super::{snake_case, table::SDK_ONLY, with_snake_case};
use crate::{
    dialect::{Api, Dialect},
    request::{
        checks::RESERVED,
        json::{Json, NULL},
        text::is_among,
    },
};

pub(super) fn fields(dialect: &Dialect, model_options: &Json) -> Json {
    let mut fields = Json::object([]);
    let own = model_options.get("providerOptions").and_then(|all| all.get(&dialect.provider));
    for (name, value) in own.unwrap_or(&NULL).fields() {
        let Some(path) = path(dialect, name) else { continue };
        if path.is_empty() || RESERVED.contains(&&*path) || is_among(name, SDK_ONLY) {
            continue;
        }
        let is_verbatim = name == "metadata" && dialect.provider != "anthropic";
        fields.merge(if is_verbatim { value.clone() } else { with_snake_case(value) }.under(&path));
    }
    fields
}

fn path(dialect: &Dialect, name: &str) -> Option<String> {
    Some(match (dialect.api, name) {
        (Api::Chat, _) if dialect.provider == "google" => {
            format!("extra_body.google.{}", snake_case(name))
        }
        (Api::Chat, "textVerbosity") => "verbosity".into(),
        (Api::Messages, "effort") => "output_config.effort".into(),
        (Api::Responses, "reasoningEffort") => "reasoning.effort".into(),
        (Api::Responses, "reasoningSummary") => "reasoning.summary".into(),
        (Api::Responses, "reasoningMode") => "reasoning.mode".into(),
        (Api::Responses, "reasoningContext") => "reasoning.context".into(),
        (Api::Responses, "textVerbosity") => "text.verbosity".into(),
        (Api::Gateway, _)
        | (Api::Chat, "reasoningSummary" | "reasoningContext" | "include" | "truncation")
        | (
            Api::Messages,
            "thinking" | "cacheControl" | "disableParallelToolUse" | "anthropicBeta",
        )
        | (Api::Responses, "include" | "conversation" | "previousResponseId") => return None,
        _ => snake_case(name),
    })
}
