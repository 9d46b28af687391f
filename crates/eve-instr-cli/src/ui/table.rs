//! Aligned columns.

use console::{Alignment, measure_text_width, pad_str, style};

use super::text;

/// A table with a heading and an alignment for each column. A column whose heading is empty is left
/// out. Only the last column is ever cut.
pub(crate) fn table<const N: usize>(
    columns: [(&str, Alignment); N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let escaped = |row: [String; N]| row.map(|cell| text::one_line(&cell));
    let headings = columns.map(|(heading, _)| heading.to_owned());
    let rows: Vec<_> = [headings].into_iter().chain(rows.into_iter().map(escaped)).collect();
    let mut widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0)
    });
    let shown = Vec::from_iter((0..N).filter(|&column| !columns[column].0.is_empty()));
    if let Some((&last, others)) = shown.split_last() {
        let used: usize = others.iter().map(|&column| widths[column] + 2).sum();
        widths[last] = super::width().saturating_sub(used).max(20).min(widths[last]);
    }
    let mut table = String::new();
    for (index, row) in rows.iter().enumerate() {
        let cell = |column: usize| {
            let cut = (measure_text_width(&row[column]) > widths[column]).then_some("…");
            pad_str(&row[column], widths[column], columns[column].1, cut)
        };
        let line = shown.iter().copied().map(cell).collect::<Vec<_>>().join("  ");
        let line = style(line.trim_end());
        table += &format!("{}\n", if index == 0 { line.bold() } else { line });
    }
    table
}
