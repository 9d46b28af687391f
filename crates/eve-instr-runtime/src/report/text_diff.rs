//! The lines in which two texts differ, for a person to read.

use std::{
    fmt,
    time::{Duration, Instant},
};

use eve_instr_model::escape_for_terminal;
use serde::Serialize;
use similar::{ChangeTag, TextDiff};

const CONTEXT_LINES: usize = 2;
/// How many bytes of a long unchanged stretch are shown on each side of a change.
const CONTEXT_BYTES: usize = 60;
/// Past this time a diff is still correct, but may not be the shortest.
const TIME_LIMIT: Duration = Duration::from_secs(1);

/// One line of a diff.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DiffLine {
    /// Whether the line is unchanged, removed or added.
    pub mark: DiffMark,
    /// The line's text, without the line break. A long unchanged stretch is shortened with `…`.
    pub spans: Vec<DiffSpan>,
}

/// The sign, a space and the text.
impl fmt::Display for DiffLine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ", self.mark.sign())?;
        self.spans.iter().try_for_each(|span| formatter.write_str(&span.text))
    }
}

/// What happened to a line between the old text and the new.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DiffMark {
    /// The line is unchanged.
    Same,
    /// Only the old text has the line.
    Removed,
    /// Only the new text has the line.
    Added,
    /// A placeholder for unchanged lines that are left out.
    Gap,
}

impl DiffMark {
    /// The prefix character for a line with this mark.
    pub fn sign(self) -> char {
        match self {
            Self::Same => ' ',
            Self::Removed => '-',
            Self::Added => '+',
            Self::Gap => '⋯',
        }
    }
}

/// A stretch of a line.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DiffSpan {
    /// The text.
    pub text: String,
    /// Whether these are the words that differ, in a line that is otherwise the same.
    pub differs: bool,
}

/// The lines that differ, with a few around them. Control characters are escaped.
pub fn text_diff(before: &str, after: &str) -> Vec<DiffLine> {
    // Escaping comes first, or a lone `\r` would end a line.
    // Without a final newline, appending a line would also show the previous line as changed.
    let [before, after] = [before, after]
        .map(escape_for_terminal)
        .map(|text| if text.is_empty() { text } else { text + "\n" });
    let deadline = Instant::now() + TIME_LIMIT;
    let diff = TextDiff::configure().deadline(deadline).diff_lines(&before, &after);
    let mut lines = Vec::new();
    for group in diff.grouped_ops(CONTEXT_LINES) {
        if !lines.is_empty() {
            lines.push(DiffLine { mark: DiffMark::Gap, spans: Vec::new() });
        }
        for operation in &group {
            for change in diff.iter_inline_changes_deadline(operation, Some(deadline)) {
                let mark = match change.tag() {
                    ChangeTag::Equal => DiffMark::Same,
                    ChangeTag::Delete => DiffMark::Removed,
                    ChangeTag::Insert => DiffMark::Added,
                };
                lines.push(line(mark, change.values()));
            }
        }
    }
    lines
}

fn line(mark: DiffMark, stretches: &[(bool, &str)]) -> DiffLine {
    let mut spans: Vec<DiffSpan> = Vec::new();
    for &(differs, text) in stretches {
        let text = text.trim_end_matches('\n');
        match spans.last_mut() {
            Some(span) if span.differs == differs => span.text += text,
            _ if text.is_empty() => {}
            _ => spans.push(DiffSpan { text: text.into(), differs }),
        }
    }
    if mark == DiffMark::Same || spans.iter().any(|span| span.differs) {
        for span in spans.iter_mut().filter(|span| !span.differs) {
            shorten(&mut span.text);
        }
    }
    DiffLine { mark, spans }
}

fn shorten(text: &mut String) {
    if text.len() > 3 * CONTEXT_BYTES {
        let start = text.floor_char_boundary(CONTEXT_BYTES);
        text.replace_range(start..text.ceil_char_boundary(text.len() - CONTEXT_BYTES), "…");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(before: &str, after: &str) -> Vec<String> {
        let span = |span: &DiffSpan| match span.differs {
            true => format!("<{}>", span.text),
            false => span.text.clone(),
        };
        let line = |line: &DiffLine| {
            format!("{:?} {}", line.mark, String::from_iter(line.spans.iter().map(span)))
        };
        text_diff(before, after).iter().map(line).collect()
    }

    #[test]
    fn the_words_that_differ_are_marked() {
        let lines = shown("a\nb\nc\nReturn within 30 days.", "a\nb\nc\nReturn within 14 days.");
        assert_eq!(
            lines,
            [
                "Same b",
                "Same c",
                "Removed Return within <30> days.",
                "Added Return within <14> days."
            ]
        );
        assert_eq!(shown("a", "a\nb"), ["Same a", "Added b"]);
    }

    #[test]
    fn a_lone_carriage_return_is_shown_and_ends_no_line() {
        assert_eq!(shown("", "a\rb"), [r"Added a\u000db"]);
    }

    #[test]
    fn only_unchanged_text_is_cut() {
        let long = "é words ".repeat(100);
        assert_eq!(shown("", &long), [format!("Added {long}")]);
        let lines = shown(&format!("{long}30"), &format!("{long}14"));
        assert!(lines[1].ends_with("words <14>") && lines[1].len() < 150, "{lines:?}");
    }
}
