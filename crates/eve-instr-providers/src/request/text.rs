//! Text helpers: joining paragraphs, and word lists.

use std::borrow::Cow;

use eve_instr_model::is_blank;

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
