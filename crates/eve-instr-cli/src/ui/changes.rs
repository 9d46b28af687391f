//! Text that changed, as a diff under a heading.

use console::{Style, style};
use eve_instr_review::{DiffLine, DiffMark, text_diff};

use super::text;

/// The most diff lines shown per text, so that other changes stay visible. `--json` has the whole text.
const MOST_LINES: usize = 200;

/// Renders the diff of `texts`. `title` names the text, and `remark` says where or for whom it changes.
pub(crate) fn render(title: &str, verb: &str, remark: &str, texts: [&Option<String>; 2]) -> String {
    let verb = match verb {
        "added" => style(verb).green(),
        "removed" => style(verb).red(),
        _ => style(verb).yellow(),
    };
    let title = style(text::one_line(title)).bold();
    let remark =
        if remark.is_empty() { String::new() } else { format!(" {}", text::one_line(remark)) };
    let [before, after] = texts.map(|text| text.as_deref().unwrap_or_default());
    let lines = text_diff(before, after);
    let mut shown = format!("{title}: {verb}{}\n", style(remark).dim());
    shown.extend(lines.iter().take(MOST_LINES).map(line));
    if lines.len() > MOST_LINES {
        shown += &format!("    and {}\n", text::counted(lines.len() - MOST_LINES, "more line"));
    }
    shown
}

fn line(DiffLine { mark, spans, .. }: &DiffLine) -> String {
    let look = match mark {
        DiffMark::Same | DiffMark::Gap => Style::new().dim(),
        DiffMark::Removed => Style::new().red(),
        DiffMark::Added => Style::new().green(),
    };
    let mut shown = format!("  {}", look.apply_to(mark.sign()));
    for (index, span) in spans.iter().enumerate() {
        let look = if span.differs { look.clone().reverse() } else { look.clone() };
        shown += &format!("{}{}", if index == 0 { " " } else { "" }, look.apply_to(&span.text));
    }
    shown.trim_end().to_owned() + "\n"
}
