//! Breaking lines between words, in text that arrives in pieces.

use console::measure_text_width;

const FENCE: &str = "```";
const TAB_COLUMNS: usize = 8;

/// Wraps streamed text, holding back an unfinished word. Fenced code is left as it is, to be copied.
pub(crate) struct WordWrap {
    columns: usize,
    column: usize,
    gap: String,
    word: String,
    is_first_word: bool,
    is_in_code: bool,
}

impl WordWrap {
    pub(crate) fn new(columns: usize) -> Self {
        let (gap, word) = Default::default();
        Self { columns, column: 0, gap, word, is_first_word: true, is_in_code: false }
    }

    /// Adds `text`, and returns the whole words that are ready to print.
    pub(crate) fn push(&mut self, text: &str) -> String {
        let mut shown = String::new();
        for character in text.chars() {
            match character {
                '\n' => {
                    shown += &self.finish_line();
                    shown.push('\n');
                }
                ' ' | '\t' => {
                    shown += &self.place_word();
                    self.gap.push(character);
                }
                _ => {
                    self.word.push(character);
                    // Writing systems with wide characters use no spaces, so a line may break anywhere.
                    let is_wide = measure_text_width(character.encode_utf8(&mut [0; 4])) > 1;
                    if is_wide || self.word.len() > 4 * self.columns {
                        shown += &self.place_word();
                    }
                }
            }
        }
        shown
    }

    /// Returns the word that was held back, and starts a new line.
    pub(crate) fn finish_line(&mut self) -> String {
        let shown = self.place_word();
        (self.column, self.is_first_word) = (0, true);
        self.gap.clear();
        shown
    }

    fn place_word(&mut self) -> String {
        if self.word.is_empty() {
            return String::new();
        }
        let (gap, word) = (std::mem::take(&mut self.gap), std::mem::take(&mut self.word));
        let is_first = std::mem::take(&mut self.is_first_word);
        self.is_in_code ^= is_first && word.starts_with(FENCE);
        let gap_width: usize = gap.chars().map(|it| if it == '\t' { TAB_COLUMNS } else { 1 }).sum();
        let width = measure_text_width(&word);
        let end = self.column + gap_width + width;
        // A word that is longer than a line is left for the terminal to wrap, so that the word can
        // still be copied.
        if end <= self.columns
            || self.is_in_code
            || is_first
            || gap.is_empty()
            || width > self.columns
        {
            self.column = (end.max(1) - 1) % self.columns + 1;
            return gap + &word;
        }
        self.column = width;
        format!("\n{word}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_break_between_words_however_the_text_arrives() {
        let cases = [
            ("one two three four", "one two\nthree four"),
            ("  a list\n\n- of things", "  a list\n\n- of\nthings"),
            ("see https://example.com/x now", "see https://example.com/x now"),
            (
                "```\nlet a = one + two;\n```\nthen more text",
                "```\nlet a = one + two;\n```\nthen more\ntext",
            ),
            ("自転車の修理です", "自転車の修理です"),
        ];
        for (text, expected) in cases {
            let characters: Vec<_> = text.chars().collect();
            for size in 1..=characters.len() {
                let mut wrap = WordWrap::new(10);
                let pieces =
                    characters.chunks(size).map(|piece| wrap.push(&String::from_iter(piece)));
                assert_eq!(pieces.collect::<String>() + &wrap.finish_line(), expected);
            }
        }
    }
}
