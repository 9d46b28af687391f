//! Blank text, which providers refuse, and joining and shortening text.

use std::borrow::Cow;

pub(crate) fn is_blank(text: &str) -> bool {
    text.chars().all(|c| c.is_whitespace() || matches!(c, '\u{1c}'..='\u{1f}' | '\u{feff}'))
}

pub(crate) fn add_paragraph(text: &mut Cow<'_, str>, more: &str) {
    if is_blank(text) {
        *text = more.to_owned().into();
    } else if !is_blank(more) {
        text.to_mut().extend(["\n\n", more]);
    }
}

/// The words of `text` on one line of at most `limit` characters, and whether any were cut off.
pub(crate) fn one_line(text: &str, limit: usize) -> (String, bool) {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let spaced = words.filter(|word| !word.is_empty()).flat_map(|word| [" ", word]);
    let mut characters = spaced.flat_map(str::chars).skip(1);
    (characters.by_ref().take(limit).collect(), characters.next().is_some())
}
