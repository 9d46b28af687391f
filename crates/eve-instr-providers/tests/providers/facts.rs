//! Windows, from a model's id and from a server's refusal.

use eve_instr_model::ModelProfile;
use eve_instr_providers::ModelFacts;

/// What servers say of a prompt of 9,000 tokens, and the window that each states.
pub(crate) const REFUSALS: &[(&str, Option<u64>)] = &[
    ("This model's maximum context length is 4096 tokens. However, you requested 9000", Some(4096)),
    ("prompt is too long: 9000 tokens > 4096 maximum", Some(4096)),
    ("input length and `max_tokens` exceed context limit: 9000 + 100 > 4096, decrease", Some(4096)),
    ("request (9000 tokens) exceeds the available context size (4096 tokens), try", Some(4096)),
    ("Input length 9000 exceeds the maximum allowed input length of 4,096 tokens.", Some(4096)),
    ("An input length of 9000 exceeds the maximum allowed input length of 4096", Some(4096)),
    ("The input (9000 tokens) is longer than the model's context length (4096 tokens)", Some(4096)),
    (
        "The decoder prompt (length 9000) is longer than the maximum model length of 4096",
        Some(4096),
    ),
    ("Input token count (9000) exceeds the maximum number of tokens allowed (4096)", Some(4096)),
    ("This model's maximum prompt length is 4096 but the request contains 9000 tokens", Some(4096)),
    ("Your request exceeded model token limit: 4096 (requested: 9000)", Some(4096)),
    (
        "Prompt contains 9000 tokens, too large for model with 4096 maximum context length",
        Some(4096),
    ),
    ("prompt token count of 9000 exceeds the limit of 4096", Some(4096)),
    ("Input tokens exceed the configured limit of 4096 tokens. Yours resulted in 9000", Some(4096)),
    (
        "The tokens to keep is greater than the context length (n_keep: 9000>= n_ctx: 4096)",
        Some(4096),
    ),
    ("invalid params, context window exceeds limit (2013)", None),
    ("prompt too long; exceeded max context length by 9000 tokens", None),
    ("Your input exceeds the context window of this model.", None),
    ("input exceeds the model's context window", None),
    ("Please reduce the length of the messages or completion.", None),
    ("Input is too long for requested model.", None),
];

#[test]
fn a_family_is_known_in_any_spelling() {
    let cases = [
        ("gateway/anthropic/claude-sonnet-5", Some(1_000_000)),
        ("anthropic/claude-opus-4.6", Some(1_000_000)),
        ("anthropic/claude-opus-4-20250514", Some(200_000)),
        ("anthropic/claude-3-7-sonnet-latest", Some(200_000)),
        ("openai/us.anthropic.claude-sonnet-4-5-20250929-v1:0", Some(200_000)),
        ("openai/gpt-5.6", Some(922_000)),
        ("openai-responses/GPT-5-6-sol", Some(922_000)),
        ("openai/gpt-5-2025-08-07", Some(272_000)),
        ("openai/gpt-5.4-mini", Some(272_000)),
        ("openai/gpt-5.3-chat-latest", Some(128_000)),
        ("openai/gpt-4o-mini", Some(128_000)),
        ("openai/gpt-4-0613", Some(8_192)),
        ("openai/gpt-4-1106-preview", Some(128_000)),
        ("openai/gpt-4.1-nano", Some(1_000_000)),
        ("openrouter/google/gemini-3.5-flash", Some(1_000_000)),
        ("google/gemini-flash-latest", Some(1_000_000)),
        ("gateway/mistral/mistral-medium-latest", Some(262_144)),
        ("mistral/mistral-small-latest", Some(262_144)),
        ("openai/mistral-small:latest", None),
        ("google/gemini-2.5-pro-preview-tts", None),
        ("ollama/deepseek-v4-pro", None),
        ("direct/groq/gpt-oss-120b", Some(131_072)),
        ("openai/gpt-oss-120b", None),
        ("openai/local", None),
    ];
    for (id, window) in cases {
        assert_eq!(ModelFacts::of(&ModelProfile::new(id)).context_window, window, "{id}");
    }
}
