//! Translates an agent's `modelOptions`, which follow the AI SDK, into fields of a provider's API.

mod format_2;
mod spelling;
mod table;

use eve_instr_model::{CallOptions, Prompt};

use self::table::OptionMapping;
use super::{
    checks::RESERVED,
    json::{Json, NULL},
};
use crate::dialect::{Api, Dialect, Quirk};

/// The fields through which an option can limit the reply.
const REPLY_LIMITS: [&str; 3] = ["max_completion_tokens", "max_tokens", "max_output_tokens"];

/// The `modelOptions` of a call, with each known option under the AI SDK's name, even if it was written in
/// snake case.
pub(crate) fn model_options(options: &CallOptions) -> Json {
    with_conflict(options).0
}

/// [`model_options`], and the path of an option that is given in both spellings with different values.
pub(super) fn with_conflict(options: &CallOptions) -> (Json, Option<String>) {
    spelling::respell(as_written(options))
}

/// The `modelOptions` that a request is written from. Calls stored in format 2 knew no other spelling.
pub(crate) fn for_request(dialect: &Dialect, options: &CallOptions) -> Json {
    if dialect.has(Quirk::TranslatedOptions) { model_options(options) } else { as_written(options) }
}

fn as_written(options: &CallOptions) -> Json {
    options.model_options.as_ref().map_or(NULL, |text| Json::read(text.as_str()))
}

/// The fields that the options for the route's provider add to a request.
pub(crate) fn fields(dialect: &Dialect, prompt: &Prompt, model_options: &Json) -> Json {
    if !dialect.has(Quirk::TranslatedOptions) {
        return format_2::fields(dialect, model_options);
    }
    let mut fields = Json::object([]);
    for (name, value) in for_provider(dialect, model_options) {
        let (path, value) = match translation(dialect, name) {
            Some(OptionMapping::SnakeCase) => {
                (snake_case(name), with_snake_case_outside(value, Some("schema")))
            }
            Some(OptionMapping::Verbatim) => (snake_case(name), value.clone()),
            Some(OptionMapping::Path(path)) => (path.into(), with_snake_case(value)),
            Some(OptionMapping::NoField) | None => continue,
        };
        // Chat Completions refuses this field in a request that has no tools.
        let lacks_tools = path == "parallel_tool_calls" && prompt.tools.specs().is_empty();
        // The call's own limit may have been lowered to fit the window, so an option cannot raise it.
        let own_limit = prompt.options.max_output_tokens.filter(|_| REPLY_LIMITS.contains(&&*path));
        let lower = own_limit.filter(|own| value.value().as_u64().is_none_or(|it| it > *own));
        if !lacks_tools {
            fields.merge(lower.map_or(value, Json::scalar).under(&path));
        }
    }
    fields
}

/// The limit on output tokens that a request states: the lower of the call's and that of its `modelOptions`,
/// or else the model's usual one.
pub(crate) fn reply_limit(dialect: &Dialect, options: &CallOptions) -> Option<u64> {
    let fields = fields(dialect, &Prompt::default(), &for_request(dialect, options));
    let stated = REPLY_LIMITS.iter().filter_map(|name| fields.get(name)?.value().as_u64());
    // Calls stored in format 2 wrote their own limit whatever the options said.
    let stated = stated.filter(|_| dialect.has(Quirk::TranslatedOptions));
    stated.chain(options.max_output_tokens).min().or(dialect.max_tokens)
}

/// The value of a protocol's optional field for the limit. It is there only if the call sets a limit, since an
/// option's limit goes in the field that the option names.
pub(crate) fn optional_reply_limit(dialect: &Dialect, options: &CallOptions) -> Option<u64> {
    options.max_output_tokens.and_then(|_| reply_limit(dialect, options))
}

/// `options` without the `modelOptions` and body fields that limit the reply.
pub fn without_reply_limit(mut options: CallOptions) -> CallOptions {
    let is_limit = |name: &str| REPLY_LIMITS.contains(&&*snake_case(name));
    options.extra_body.retain(|name, _| !is_limit(name));
    let mut all = as_written(&options);
    if let Json::Object(groups) = &mut all
        && let Some(Json::Object(providers)) = groups.get_mut("providerOptions")
    {
        for own in providers.values_mut() {
            if let Json::Object(own) = own {
                own.retain(|name, _| !is_limit(name));
            }
        }
        options.model_options = Some(all.to_text());
    }
    options
}

/// The paths of the options for the route's provider that no request can carry.
pub(crate) fn unsupported(dialect: &Dialect, options: &CallOptions) -> Vec<String> {
    let all = model_options(options);
    let unknown =
        for_provider(dialect, &all).filter(|(name, _)| translation(dialect, name).is_none());
    unknown.map(|(name, _)| format!("providerOptions.{}.{name}", dialect.provider)).collect()
}

/// The options for the route's provider. Empty for the gateway, which is sent them untranslated.
fn for_provider<'a>(
    dialect: &Dialect,
    all: &'a Json,
) -> impl Iterator<Item = (&'a String, &'a Json)> {
    let own = all.get("providerOptions").and_then(|by_name| by_name.get(&dialect.provider));
    let own = own.filter(|_| dialect.api != Api::Gateway).into_iter().flat_map(Json::fields);
    own.filter(|(_, value)| **value != NULL)
}

fn translation(dialect: &Dialect, name: &str) -> Option<OptionMapping> {
    let field = snake_case(name);
    match table::look_up(dialect, name) {
        Some(OptionMapping::Path(path)) if path.starts_with("reasoning") => {
            (!dialect.has(Quirk::NoReasoning)).then_some(OptionMapping::Path(path))
        }
        Some(known) => Some(known),
        // As a field of the body, `type` would replace the fields that were merged before it.
        None if RESERVED.contains(&&*field) || field == "type" => None,
        None if dialect.provider == "openrouter" && field == "metadata" => {
            Some(OptionMapping::Verbatim)
        }
        // The options of OpenRouter's SDK are the fields of its API.
        None if dialect.provider == "openrouter" => Some(OptionMapping::SnakeCase),
        // A user's own server may have any field, so names already in snake case pass through.
        None => (dialect.own_server && name.contains('_') && field == name)
            .then_some(OptionMapping::Verbatim),
    }
}

fn snake_case(name: &str) -> String {
    let mut snake = String::with_capacity(name.len());
    for character in name.chars() {
        if character.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(character.to_ascii_lowercase());
    }
    snake
}

/// `value` with the names in all its objects in snake case.
pub(crate) fn with_snake_case(value: &Json) -> Json {
    with_snake_case_outside(value, None)
}

/// Like [`with_snake_case`], but a field named `kept` holds the author's own names, which stay.
fn with_snake_case_outside(value: &Json, kept: Option<&str>) -> Json {
    let convert = |value| with_snake_case_outside(value, kept);
    let field = |(name, value): (&String, _)| {
        (snake_case(name), if kept == Some(name) { Json::clone(value) } else { convert(value) })
    };
    match value {
        Json::Object(fields) => Json::Object(fields.iter().map(field).collect()),
        Json::Array(items) => Json::Array(items.iter().map(convert).collect()),
        Json::Scalar(_) => value.clone(),
    }
}
