//! How much of a text fits in so many tokens.

use eve_instr_model::estimate_tokens;

/// Few texts have more bytes than this in a token.
const MOST_BYTES_A_TOKEN: u64 = 8;

/// The longest start of `text`, or nearly, that has at most `tokens`.
pub(crate) fn start_within(text: &str, tokens: u64) -> &str {
    within(tokens, |length| &text[..text.floor_char_boundary(length)])
}

/// The longest end of `text`, or nearly, that has at most `tokens`.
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
        // A little under what the average says, so that uneven text takes few rounds.
        length = (part.len() as u64).saturating_mul(tokens) / (estimate + estimate / 32);
    }
}
