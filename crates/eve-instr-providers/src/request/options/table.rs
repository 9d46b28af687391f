//! Where each option of the AI SDK goes in a request.
//!
//! Stored calls are rebuilt through this table, so a change to it needs a new quirk.

use self::OptionMapping::{NoField, Path, SnakeCase, Verbatim};
use crate::{
    dialect::{
        Api::{self, Chat, Messages, Responses},
        Dialect,
    },
    request::text::is_among,
};

/// How an option maps to a field of the request.
#[derive(Clone, Copy)]
pub(super) enum OptionMapping {
    /// A field with the option's name. That name and the keys inside the value become snake case.
    SnakeCase,
    /// Like `SnakeCase`, but the keys inside the value are left as written.
    Verbatim,
    /// The field at this path. The keys inside the value become snake case.
    Path(&'static str),
    /// No field: the option only configures the AI SDK, or the protocol's encoder reads it.
    NoField,
}

pub(super) const SDK_ONLY: &str = "strictJsonSchema structuredOutputs structuredOutputMode \
    systemMessageMode forceReasoning passThroughUnsupportedFiles includeWebSearchSources \
    sendReasoning toolStreaming";
/// More options that only configure the AI SDK. They are not in `SDK_ONLY`, as format 2 calls sent them.
const LATER_SDK_ONLY: &str = "includePings midConversationSystemMessages";

/// Each row has providers, APIs, option names, and the mapping of those options.
#[rustfmt::skip]
const OPTIONS: &[(&str, &[Api], &str, OptionMapping)] = &[
    ("anthropic", &[Messages], "metadata serviceTier speed inferenceGeo contextManagement mcpServers", SnakeCase),
    ("anthropic", &[Messages], "fallbacks", Verbatim),
    ("anthropic", &[Messages], "effort", Path("output_config.effort")),
    ("anthropic", &[Messages], "taskBudget", Path("output_config.task_budget")),
    ("anthropic", &[Messages], "thinking cacheControl disableParallelToolUse anthropicBeta", NoField),

    ("openai", &[Chat, Responses], "parallelToolCalls user store serviceTier safetyIdentifier", SnakeCase),
    ("openai", &[Chat, Responses], "promptCacheKey promptCacheOptions promptCacheRetention", SnakeCase),
    ("openai", &[Chat, Responses], "metadata", Verbatim),
    ("openai", &[Chat, Responses], "include", NoField),
    ("openai", &[Responses], "maxToolCalls truncation", SnakeCase),
    ("openai", &[Responses], "reasoningEffort", Path("reasoning.effort")),
    ("openai", &[Responses], "reasoningSummary", Path("reasoning.summary")),
    ("openai", &[Responses], "reasoningMode", Path("reasoning.mode")),
    ("openai", &[Responses], "reasoningContext", Path("reasoning.context")),
    ("openai", &[Responses], "textVerbosity", Path("text.verbosity")),
    ("openai", &[Responses], "allowedTools", NoField),
    ("openai", &[Chat], "maxCompletionTokens", SnakeCase),
    ("openai", &[Chat], "logitBias prediction", Verbatim),
    ("openai", &[Chat], "textVerbosity", Path("verbosity")),

    ("openai deepseek groq mistral xai ollama", &[Chat], "reasoningEffort", Path("reasoning_effort")),
    ("openai ollama", &[Chat], "seed stop", Verbatim),
    ("deepseek", &[Chat], "thinking userId", SnakeCase),
    ("google", &[Chat], "serviceTier", SnakeCase),
    ("google", &[Chat], "thinkingConfig", Path("extra_body.google.thinking_config")),
    ("google", &[Chat], "cachedContent", Path("extra_body.google.cached_content")),
    ("groq", &[Chat], "reasoningFormat parallelToolCalls user serviceTier", SnakeCase),
    ("mistral", &[Chat], "safePrompt documentImageLimit documentPageLimit parallelToolCalls promptCacheKey", SnakeCase),
    ("xai", &[Chat], "parallelToolCalls user", SnakeCase),
];

/// The names of the options of `provider`, in any API.
pub(super) fn names(provider: &str) -> Vec<&'static str> {
    let rows = OPTIONS.iter().filter(|row| is_among(provider, row.0));
    rows.flat_map(|row| [row.2, SDK_ONLY, LATER_SDK_ONLY]).flat_map(|it| it.split(' ')).collect()
}

/// The mapping of the option `name`, if the route knows that option.
pub(super) fn look_up(dialect: &Dialect, name: &str) -> Option<OptionMapping> {
    let has_option = |names: &str| is_among(name, names);
    let row = OPTIONS.iter().find(|(providers, apis, names, _)| {
        is_among(&dialect.provider, providers) && apis.contains(&dialect.api) && has_option(names)
    });
    row.map(|row| row.3).or((has_option(SDK_ONLY) || has_option(LATER_SDK_ONLY)).then_some(NoField))
}
