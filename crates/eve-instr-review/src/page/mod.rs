//! One self-contained page for a session.

mod data;

use std::ops::ControlFlow;

use eve_instr_runtime::{Error, Session};

use self::data::PageBuilder;

const FRAME: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
/// The page's scripts, which are joined into one module with their imports removed.
const SCRIPTS: [&str; 4] = [
    include_str!("js/elements.js"),
    include_str!("js/chart.js"),
    include_str!("js/call.js"),
    include_str!("js/main.js"),
];

/// Whether a file that starts with these bytes is a [`page`]. Its first kilobyte is enough.
pub fn is_page(start: &[u8]) -> bool {
    String::from_utf8_lossy(start).contains(r#"<meta name="generator" content="eve-instr">"#)
}

/// An HTML page that charts the tokens of the session's calls by source, and shows each call's
/// prompt, its reply and what changed. It loads nothing, and holds all of the session's text.
pub async fn page(session: &Session) -> Result<String, Error> {
    let mut builder = PageBuilder::default();
    let visited = session.visit_calls(|report, given| {
        builder.add(report, given);
        ControlFlow::Continue(())
    });
    visited.await?;
    let data = serde_json::to_string(&builder.finish(session.id())).expect("plain data serializes");
    // With no `<`, nothing in a script element can end it or open a comment.
    let data = data.replace('<', r"\u003c");
    let lines = SCRIPTS.iter().flat_map(|script| script.split_inclusive('\n'));
    let script: String = lines.filter(|line| !line.starts_with("import ")).collect();
    Ok(format!(
        "{FRAME}<style>\n{STYLE}</style>\n\
         <script type=\"application/json\" id=\"data\">{data}</script>\n\
         <script type=\"module\">\n{script}</script>\n"
    ))
}
