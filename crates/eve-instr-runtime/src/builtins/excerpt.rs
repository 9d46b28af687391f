//! Cutting a text to a token budget.

use eve_instr_model::estimate_tokens;

/// The bytes per token for the first guess at a length. Few texts have more.
const MOST_BYTES_A_TOKEN: u64 = 8;

/// Roughly the longest prefix of `text` that has at most `tokens`.
pub(crate) fn start_within(text: &str, tokens: u64) -> &str {
    within(tokens, |length| &text[..text.floor_char_boundary(length)])
}

/// Roughly the longest suffix of `text` that has at most `tokens`.
pub(crate) fn end_within(text: &str, tokens: u64) -> &str {
    within(tokens, |length| &text[text.ceil_char_boundary(text.len().saturating_sub(length))..])
}

fn within<'a>(tokens: u64, part_of_length: impl Fn(usize) -> &'a str) -> &'a str {
    let mut length = tokens.saturating_mul(MOST_BYTES_A_TOKEN);
    loop {
        let part = part_of_length(usize::try_from(length).unwrap_or(usize::MAX));
        let estimate = estimate_tokens(part);
        if estimate <= tokens {
            return part;
        }
        // Aim a little below the proportional length, so that uneven text takes few iterations.
        length = (part.len() as u64).saturating_mul(tokens) / (estimate + estimate / 32);
    }
}
