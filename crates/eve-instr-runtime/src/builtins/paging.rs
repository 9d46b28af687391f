//! The built-in tool that reads the rest of a shortened result, a page at a time.

use eve_instr_model::{ToolOutput, ToolSpec};
use serde::Deserialize;
use serde_json::json;

use super::excerpt::start_within;

/// The name of the built-in tool that reads on in a shortened result.
pub const RESULT_TOOL: &str = "eve__result";

pub(crate) fn result_tool() -> ToolSpec {
    let schema = json!({
        "type": "object",
        "properties": { "call": { "type": "string" }, "offset": { "type": "integer" } },
        "required": ["call", "offset"],
    });
    ToolSpec::new(RESULT_TOOL, "Reads on in a tool result that was shortened.", schema)
}

/// The arguments of a call of [`RESULT_TOOL`].
#[derive(Deserialize)]
pub(crate) struct ResultPageRequest {
    /// The id of the call whose result is read.
    pub(crate) call: String,
    /// Where the page starts, in characters.
    #[serde(default)]
    offset: usize,
}

impl ResultPageRequest {
    /// The page of at most `tokens` from the `whole` result, if the session has that result.
    pub(crate) fn answer(&self, whole: Option<&str>, tokens: u64) -> ToolOutput {
        let Self { call, offset } = self;
        let Some(whole) = whole else {
            return ToolOutput::error(format!(
                "This conversation no longer holds a result of call `{call}`, or never did."
            ));
        };
        let Some((start, _)) = whole.char_indices().nth(*offset) else {
            let length = whole.chars().count();
            return ToolOutput::error(format!("That result has only {length} characters."));
        };
        let page = start_within(&whole[start..], tokens);
        match whole[start + page.len()..].chars().count() {
            0 => ToolOutput::ok(page),
            left => {
                let next = offset + page.chars().count();
                ToolOutput::ok(format!("{page}{}", how_to_read_on(call, next, left)))
            }
        }
    }
}

pub(crate) fn how_to_read_on(call: &str, offset: usize, left_out: usize) -> String {
    let request = format!(r#"{{"call":{},"offset":{offset}}}"#, json!(call));
    format!("\n[{left_out} characters left out. Read on with {RESULT_TOOL}({request})]\n")
}
