//! The table of the sources that fill a context window, with their tokens.

use console::Alignment::{Left, Right};
use eve_instr_runtime::SourceSize;

use super::{table::table, text};

const BAR: u64 = 20;

/// Renders a row for each of `sizes`, which are estimates, then the prompt's `tokens` against `window`.
pub(crate) fn render(sizes: &[SourceSize], tokens: u64, window: Option<u64>) -> String {
    let estimate = sizes.iter().map(|size| size.tokens).sum::<u64>().max(1);
    let row = |size: &SourceSize| {
        let bar = "█".repeat((size.tokens * BAR).div_ceil(estimate) as usize);
        let percent = text::percent(size.tokens as f64 / estimate as f64);
        [format!("~{}", size.tokens), format!("{percent:>4} {bar}"), size.source.clone()]
    };
    let sources =
        table([("Tokens", Right), ("Share", Left), ("Source", Left)], sizes.iter().map(row));
    let room = match window {
        Some(window) if tokens <= window => {
            format!("About {tokens} of {window} tokens. {} are left.", window - tokens)
        }
        Some(window) => {
            format!("About {tokens} of {window} tokens, which is {} too many.", tokens - window)
        }
        None => format!("About {tokens} tokens."),
    };
    format!("{sources}\n{room}\n")
}
