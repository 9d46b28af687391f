//! Text helpers: detecting blank text (which providers refuse), joining paragraphs, and word lists.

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

/// Whether `word` is one of `words`, which are separated by spaces.
pub(crate) fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known == word)
}
