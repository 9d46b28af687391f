//! Self-contained HTML pages, and the parts that they share.

mod bill;
mod denials;
mod replay;
mod session;

use serde::Serialize;

pub use self::{
    bill::bill_page,
    replay::replay_page,
    session::{page, page_with},
};

const HEAD: &str = include_str!("head.html");
const STYLE: &str = include_str!("page.css");
const SHARED_SCRIPTS: [&str; 3] =
    [include_str!("js/elements.js"), include_str!("js/widgets.js"), include_str!("js/address.js")];

/// Whether a file that starts with these bytes is a page of this crate's, such as a [`page`]. Its
/// first kilobyte is enough.
pub fn is_page(start: &[u8]) -> bool {
    String::from_utf8_lossy(start).contains(r#"<meta name="generator" content="eve-instr">"#)
}

/// A page that loads nothing. Its `scripts` are joined to the shared ones in one module, with their
/// imports removed, and read `data` with `pageData`.
pub(crate) fn render(body: &str, style: &str, scripts: &[&str], data: &impl Serialize) -> String {
    let data = serde_json::to_string(data).expect("plain data serializes");
    // With no `<`, nothing in a script element can end it or open a comment.
    let data = data.replace('<', r"\u003c");
    let lines = SHARED_SCRIPTS.iter().chain(scripts).flat_map(|it| it.split_inclusive('\n'));
    let script: String = lines.filter(|line| !line.starts_with("import ")).collect();
    format!(
        "{HEAD}<style>\n{STYLE}{style}</style>\n{body}\
         <script type=\"application/json\" id=\"data\">{data}</script>\n\
         <script type=\"module\">\n{script}</script>\n"
    )
}
