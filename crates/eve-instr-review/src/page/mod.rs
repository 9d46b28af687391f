//! Self-contained HTML pages, and the parts that they share.

mod bill;
mod replay;
mod session;

use eve_instr_model::escape_for_terminal;
use eve_instr_runtime::Change;
use serde_json::{Value, json};

pub use self::{
    bill::bill_page,
    replay::replay_page,
    session::{page, page_with},
};
use crate::text_diff;

const HEAD: &str = include_str!("head.html");
const STYLE: &str = include_str!("page.css");
const SHARED_SCRIPTS: [&str; 2] = [include_str!("js/elements.js"), include_str!("js/widgets.js")];

/// Whether a file that starts with these bytes was written by this crate, as by [`page`]. The file's first
/// kilobyte is enough.
pub fn is_page(start: &[u8]) -> bool {
    String::from_utf8_lossy(start).contains(r#"<meta name="generator" content="eve-instr">"#)
}

/// Renders a self-contained page. The shared scripts and `scripts` are joined into one module, with their
/// imports removed. The scripts read `data` by calling `pageData`.
fn render(body: &str, style: &str, scripts: &[&str], mut data: Value) -> String {
    escape_strings(&mut data);
    // Escape `<`, so that the data cannot close its script element or open an HTML comment.
    let data = data.to_string().replace('<', r"\u003c");
    let lines = SHARED_SCRIPTS.iter().chain(scripts).flat_map(|it| it.split_inclusive('\n'));
    let script: String = lines.filter(|line| !line.starts_with("import ")).collect();
    format!(
        "{HEAD}<style>\n{STYLE}{style}</style>\n{body}\
         <script type=\"application/json\" id=\"data\">{data}</script>\n\
         <script type=\"module\">\n{script}</script>\n"
    )
}

/// Escapes control characters in every string, so that a bidi control cannot reorder nearby text.
fn escape_strings(data: &mut Value) {
    match data {
        Value::String(text) => *text = escape_for_terminal(text),
        Value::Array(items) => items.iter_mut().for_each(escape_strings),
        Value::Object(fields) => fields.values_mut().for_each(escape_strings),
        _ => {}
    }
}

/// A change with its lines already diffed.
fn shown_change(change: &Change) -> Value {
    let [before, after] =
        [&change.before, &change.after].map(|text| text.as_deref().unwrap_or_default());
    let lines = text_diff(before, after);
    json!({ "kind": change.kind, "source": change.source, "verb": change.verb(), "lines": lines })
}
