//! Recognizes errors that say a prompt is too long, and extracts the context window that they state.

/// The phrases by which servers refuse a long prompt. All phrases in this file are in lower case.
const REFUSALS: &[&str] = &[
    "context_length_exceeded",    // OpenAI
    "maximum context length",     // OpenAI, vLLM, OpenRouter, Mistral
    "exceeds the context window", // OpenAI
    "exceed the context window",
    "model's context window",                   // compatible servers
    "model's context length",                   // SGLang, Together
    "maximum model length",                     // vLLM
    "maximum allowed input length",             // OpenRouter
    "prompt is too long",                       // Anthropic
    "exceed context limit",                     // Anthropic, counting `max_tokens`
    "exceed_context_size_error",                // llama.cpp
    "exceeds the available context size",       // llama.cpp
    "context size has been exceeded",           // llama.cpp
    "input is too long",                        // Bedrock
    "exceeds the maximum number of tokens",     // Gemini
    "maximum prompt length",                    // xAI
    "greater than the context length",          // LM Studio
    "exceeds the context length",               // Ollama
    "exceeded max context length",              // Ollama
    "exceeded model token limit",               // Kimi
    "context window exceeds limit",             // MiniMax
    "reduce the length of the messages",        // Groq
    "prompt token count of",                    // GitHub Copilot
    "input tokens exceed the configured limit", // OpenAI
    "context length exceeded",
    "model_context_window_exceeded",
];

/// The phrases that precede the window size in an error. The first phrase that a number follows wins.
const BEFORE_LIMIT: &[&str] = &[
    "n_ctx is",
    "n_ctx",
    "context length is only",
    "context length of only",
    "context length is",
    "context length of",
    "context length",
    "context size",
    "context window is",
    "context window of",
    "context window",
    "model length of",
    "input length of",
    "prompt length is",
    "tokens allowed",
    "token limit",
    "limit of",
    "while limit is",
    "model with",
    " > ",
];

/// Whether an error's type, code and message say that the prompt is too long.
pub(crate) fn is_overflow(said: &str) -> bool {
    let said = said.to_lowercase();
    REFUSALS.iter().any(|wording| said.contains(wording))
}

/// The window in tokens that a server's refusal of a long prompt states, if it states one.
pub(crate) fn stated_window(refusal: &str) -> Option<u64> {
    let refusal = refusal.to_lowercase();
    BEFORE_LIMIT.iter().find_map(|lead| {
        refusal.match_indices(lead).find_map(|(start, _)| {
            // In "Your input length of 9000 …", the number is the prompt's size, and not the limit.
            let before = refusal[..start].trim_end();
            let is_own = lead.starts_with("input") && !before.ends_with("allowed");
            if is_own { None } else { leading_number(&refusal[start + lead.len()..]) }
        })
    })
}

fn leading_number(text: &str) -> Option<u64> {
    let text = text.trim_start_matches([' ', ':', '(', '=', '"']);
    let end = text.find(|c: char| !c.is_ascii_digit() && c != ',').unwrap_or(text.len());
    let number: u64 = text[..end].replace(',', "").parse().ok().filter(|number| *number > 0)?;
    if text[end..].starts_with('k') { number.checked_mul(1_000) } else { Some(number) }
}
