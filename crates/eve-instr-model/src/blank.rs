//! What counts as space in text for a model.

/// Whether `text` holds only space, so that a provider would refuse it as empty.
pub fn is_blank(text: &str) -> bool {
    // Providers also count the separators that Python's `strip` removes.
    text.chars().all(|it| is_space(it) || matches!(it, '\u{1c}'..='\u{1f}'))
}

/// `text` without space at either end.
pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(is_space)
}

/// JavaScript's `trim` counts a byte order mark as space, and Rust's does not.
fn is_space(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}
