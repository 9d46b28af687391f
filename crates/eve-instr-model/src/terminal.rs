//! Formats errors, counts and untrusted text for a terminal.

use std::{error::Error, fmt::Write, iter};

/// Escapes the control and bidirectional characters in `text`, which a terminal would interpret.
///
/// The escapes use JSON's `\uXXXX` syntax, so JSON text still parses to the same value.
pub fn escape_for_terminal(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (character.is_control() && !matches!(character, '\n' | '\t')) {
            let _ = write!(shown, "\\u{:04x}", u32::from(character));
        } else {
            shown.push(character);
        }
    }
    shown
}

/// An error and its causes, on one line.
pub fn describe_error(error: &(dyn Error + 'static)) -> String {
    let chain = iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// An error's `text` for storing or sharing. A URL can name a private server or hold a key.
pub fn without_urls(text: &str) -> String {
    let words = text.split(' ').map(|word| if word.contains("://") { "[URL]" } else { word });
    words.collect::<Vec<_>>().join(" ")
}

/// A number and a noun whose plural ends in `s`, such as `1 call` or `2 calls`.
pub fn counted(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// The words of `text` on one line, truncated to `limit` characters plus `…` if longer.
pub fn first_words(text: &str, limit: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let spaced = words.filter(|word| !word.is_empty()).flat_map(|word| [" ", word]);
    let characters = spaced.flat_map(str::chars).skip(1).take(limit.saturating_add(1));
    characters.enumerate().map(|(index, it)| if index < limit { it } else { '…' }).collect()
}

/// The text that both `before` and `after` start with.
pub fn common_start<'a>(before: &'a str, after: &str) -> &'a str {
    let bytes = before.bytes().zip(after.bytes()).take_while(|(a, b)| a == b).count();
    &before[..before.floor_char_boundary(bytes)]
}

#[cfg(test)]
mod tests {
    #[test]
    fn control_characters_are_shown_and_not_obeyed() {
        let shown = super::escape_for_terminal("a\x1b[2J\0\u{9b}\u{202e}\x7f\rb\r\n\tc é");
        assert_eq!(shown, "a\\u001b[2J\\u0000\\u009b\\u202e\\u007f\\u000db\n\tc é");
    }
}
