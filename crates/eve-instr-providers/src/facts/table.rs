//! The table of facts about particular models. Each fact comes from the first row that matches the
//! model and states that fact.
//!
//! Efforts and quirks follow the catalogs of the AI SDK's providers, and windows follow LiteLLM's
//! table. Where the members of a family differ, the smallest window is used. An open-weight model has a
//! window only at a named provider, since each host sets its own.

use super::row::{FactsRow, ParsedModelId, any, family};
use crate::dialect::{
    Effort::{self, High, Low, Max, Medium, Minimal, None as Off, Xhigh},
    Quirk::{self, *},
};

const LOW_TO_HIGH: &[Effort] = &[Low, Medium, High];
const LOW_TO_XHIGH: &[Effort] = &[Low, Medium, High, Xhigh];
const LOW_TO_MAX: &[Effort] = &[Low, Medium, High, Xhigh, Max];
const MINIMAL_TO_HIGH: &[Effort] = &[Minimal, Low, Medium, High];
const OFF_TO_HIGH: &[Effort] = &[Off, Low, Medium, High];
const OFF_TO_XHIGH: &[Effort] = &[Off, Low, Medium, High, Xhigh];
const OFF_TO_MAX: &[Effort] = &[Off, Low, Medium, High, Xhigh, Max];

const GPT_NEVER_REASONS: &[Quirk] = &[OpenaiSchemas, NoReasoning];
const GPT_REASONS_IF_ASKED: &[Quirk] = &[OpenaiSchemas];
const GPT_REASONS: &[Quirk] = &[OpenaiSchemas, NoSampling];

const CLAUDE: FactsRow = family("claude");
const GPT: FactsRow = family("gpt");
const GEMINI: FactsRow = family("gemini");
const GROK: FactsRow = family("grok");

#[rustfmt::skip]
const MODELS: &[FactsRow] = &[
    // Ollama's window is a setting of the server, whatever the model could read.
    any().at("ollama").unknown_window(),
    // Audio and image models share their family's name, but not its window.
    any().with("audio image live omni realtime robotics transcribe tts computer").unknown_window(),

    CLAUDE.before(3, 0).unknown_window(),
    CLAUDE.since(4, 6).window(1_000_000),
    CLAUDE.window(200_000),
    CLAUDE.before(3, 7).at("anthropic").reply_limits(4_096, 4_096).efforts(&[]),
    CLAUDE.before(4, 5).at("anthropic").reply_limits(32_000, 32_000),
    CLAUDE.before(4, 6).at("anthropic").thinking_budget(),
    CLAUDE.before(4, 7).at("anthropic").efforts(&[Off, Low, Medium, High, Max]),
    CLAUDE.before(5, 0).at("anthropic").efforts(OFF_TO_MAX),
    CLAUDE.before(4, 1).quirks(&[Claude, NoReplySchema]),
    CLAUDE.before(4, 7).quirks(&[Claude]),
    CLAUDE.before(5, 0).quirks(&[Claude, NoSampling, NoThinkingBudget]),
    CLAUDE.with("haiku").quirks(&[Claude, NoSampling, NoThinkingBudget, ThinksAboveHigh]),
    CLAUDE.with("opus").before(5, 5).quirks(&[Claude, NoSampling, NoThinkingBudget, ThinksAboveHigh]),
    CLAUDE.with("sonnet").before(5, 5).quirks(&[Claude, NoSampling, NoThinkingBudget]),
    CLAUDE.with("sonnet").version(5, 5)
        .quirks(&[Claude, NoSampling, NoThinkingBudget, AlwaysThinks, NoForcedTools, ThinksBetweenTools]),
    CLAUDE.before(5, 1).quirks(&[Claude, NoSampling, NoThinkingBudget, AlwaysThinks]),
    CLAUDE.quirks(&[Claude, NoSampling, NoThinkingBudget, AlwaysThinks, NoForcedTools]),

    family("gpt-3-5-turbo-instruct").window(4_096),
    family("gpt-3-5").window(16_385),
    family("gpt-4-1").window(1_000_000),
    family("gpt-4-turbo gpt-4-0125 gpt-4-1106 gpt-4o o1-mini o1-preview").window(128_000),
    family("gpt-4").window(8_192),
    family("o1 o3 o4").window(200_000).efforts(LOW_TO_HIGH).quirks(GPT_REASONS),
    family("gpt-5 gpt-6").with("chat instant").window(128_000),
    family("gpt-5 gpt-6").with("mini nano codex cyber").window(272_000),
    family("gpt-5").before(5, 4).window(272_000),
    family("gpt-5 gpt-6").window(922_000),
    family("gpt-4o").efforts(&[]).quirks(GPT_NEVER_REASONS),
    GPT.before(4, 1).efforts(&[]).quirks(&[OpenaiSchemas, NoReasoning, NoReplySchema]),
    GPT.before(5, 0).efforts(&[]).quirks(GPT_NEVER_REASONS),
    GPT.version(5, 0).with("chat").efforts(&[]).quirks(GPT_NEVER_REASONS),
    GPT.since(5, 1).with("chat").efforts(&[Medium]).quirks(GPT_REASONS),
    GPT.version(5, 0).with("pro").efforts(&[High]),
    GPT.since(5, 1).with("pro").efforts(&[Medium, High, Xhigh]).quirks(GPT_REASONS),
    GPT.version(5, 0).with("codex").efforts(LOW_TO_HIGH),
    GPT.version(5, 2).with("codex").efforts(LOW_TO_XHIGH).quirks(GPT_REASONS),
    GPT.version(5, 0).efforts(MINIMAL_TO_HIGH).quirks(GPT_REASONS),
    GPT.version(5, 1).with("max").efforts(OFF_TO_XHIGH),
    GPT.version(5, 1).efforts(OFF_TO_HIGH),
    GPT.before(5, 5).quirks(GPT_REASONS_IF_ASKED),
    GPT.before(5, 6).efforts(OFF_TO_XHIGH),
    GPT.version(6, 0).with("astra").efforts(LOW_TO_MAX),
    GPT.before(6, 1).efforts(OFF_TO_MAX),
    GPT.version(6, 1).with("terra").efforts(OFF_TO_MAX),
    GPT.since(5, 5).efforts(LOW_TO_MAX).quirks(GPT_REASONS),

    GEMINI.since(2, 5).window(1_000_000),
    family("gemini-flash gemini-pro").with("latest").window(1_000_000),
    GEMINI.before(3, 0).quirks(&[NoSchemaWithTools]),
    GEMINI.direct().before(2, 5).efforts(&[]),
    GEMINI.direct().with("pro").efforts(LOW_TO_HIGH),
    GEMINI.direct().before(3, 0).efforts(&[Off, Minimal, Low, Medium, High]),
    GEMINI.direct().before(3, 7).efforts(MINIMAL_TO_HIGH),
    GEMINI.direct().with("lite").efforts(MINIMAL_TO_HIGH),
    GEMINI.direct().efforts(LOW_TO_HIGH).quirks(&[SignedCalls]),
    any().at("google").efforts(&[]),

    // Grok 4.20 came before 4.3.
    family("grok-4-20 grok-4-3").window(1_000_000),
    GROK.since(4, 5).window(500_000),
    family("grok-4 grok-code grok-build grok-latest").window(256_000),
    family("grok-4-20 grok-code grok-build").direct().efforts(&[]),
    family("grok-3-mini").direct().efforts(&[Low, High]),
    GROK.direct().before(4, 3).efforts(&[]),
    GROK.direct().before(4, 5).efforts(OFF_TO_HIGH),
    GROK.direct().since(4, 6).efforts(LOW_TO_XHIGH),
    GROK.direct().efforts(LOW_TO_HIGH),

    // Groq serves open-weight models through its own API, so these rows apply only at Groq.
    family("gpt-oss").at("groq").window(131_072).efforts(LOW_TO_HIGH),
    family("qwen3").at("groq").efforts(&[Off]),
    family("llama-3 llama3").at("groq").quirks(&[NoReplySchema]),
    any().at("groq").efforts(&[]).quirks(&[]),

    family("deepseek-v4 deepseek-flash kimi-k3").window(1_000_000),
    family("deepseek").direct().with("vision").quirks(&[ReasoningContent, MaxTokens, NoReplySchema]),
    family("deepseek").direct().quirks(&[ReasoningContent, MaxTokens, NoReplySchema, NoImages]),
    any().at("deepseek").efforts(&[Off, Low, High, Max]),
    family("kimi").direct().quirks(&[ReasoningContent, MaxTokens]),

    family("mistral-large-4 zai-glm glm").at("mistral").window(1_000_000),
    family("mistral-medium-3 mistral-medium-latest mistral-large-3").window(262_144),
    family("mistral-small mistral-large magistral ministral").at("mistral").with("latest").window(262_144),
    family("mistral-small mistral-medium mistral-large ministral").at("mistral").with("2512 2603 2604").window(262_144),
    family("devstral").at("mistral").with("latest").window(256_000),
    family("voxtral").at("mistral").window(32_768),
    family("mistral-large-4").at("mistral").efforts(LOW_TO_HIGH),
    family("mistral-large mistral-code ministral codestral devstral pixtral voxtral open").at("mistral").efforts(&[]),
    family("zai-glm-5-2").at("mistral").efforts(&[Off, High]),
    family("zai-glm").at("mistral").efforts(&[Low, High, Max]),
    any().at("mistral").efforts(&[Off, High]),
    family("mistral ministral magistral devstral codestral pixtral").direct().quirks(&[MaxTokens, MistralTurns]),

    // Any other name on Anthropic's API may be an alias for a current Claude.
    any().at("anthropic").reply_limits(32_000, 64_000).efforts(LOW_TO_MAX),
];

/// The `fact` about `model`, if a row states it.
pub(super) fn look_up<T>(
    model: &ParsedModelId<'_>,
    fact: impl Fn(&FactsRow) -> Option<T>,
) -> Option<T> {
    MODELS.iter().find_map(|row| fact(row).filter(|_| row.matches(model)))
}
