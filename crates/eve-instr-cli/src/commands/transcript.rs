//! `history --all`: the whole conversation, printed a page at a time.

use std::collections::HashMap;

use anyhow::{Result, bail};
use console::style;
use eve_instr_model::journal::Ending;
use eve_instr_runtime::{PromptPart, Session, TranscriptCursor, TranscriptEvent, TranscriptItem};

use crate::{
    args::OutputFormat,
    ui::{self, text},
};

const PAGE: usize = 1024;

/// Prints every turn, or only `turn`.
pub(super) async fn show(session: &Session, turn: Option<u64>, format: OutputFormat) -> Result<()> {
    let (mut printer, mut items) = (TranscriptPrinter::default(), Vec::new());
    let (mut cursor, mut last_turn) = (Some(TranscriptCursor::default()), 0);
    while let Some(from) = cursor.filter(|_| !ui::output_is_closed()) {
        let mut page = session.transcript(from, PAGE).await?;
        last_turn = page.items.last().map_or(last_turn, |item| item.turn);
        cursor = page.next.filter(|_| turn.is_none_or(|turn| last_turn <= turn));
        page.items.retain(|item| turn.is_none_or(|turn| item.turn == turn));
        if format.json {
            items.extend(page.items);
        } else {
            ui::print(&page.items.iter().map(|item| printer.render(item)).collect::<String>())?;
        }
    }
    if let Some(turn) = turn.filter(|turn| *turn > last_turn) {
        bail!(text::no_such_turn(turn, last_turn));
    }
    if format.json { ui::print_json(&items) } else { Ok(()) }
}

/// Renders a transcript's items one at a time.
#[derive(Default)]
struct TranscriptPrinter {
    /// The tool name of each call in the latest reply, by call id.
    tools: HashMap<String, String>,
    has_printed: bool,
}

impl TranscriptPrinter {
    fn render(&mut self, TranscriptItem { turn, at, event, .. }: &TranscriptItem) -> String {
        let Some((heading, body)) = self.describe(*turn, event) else { return String::new() };
        let time = at.map(|at| text::local_time(at) + "  ").unwrap_or_default();
        let is_input = matches!(event, TranscriptEvent::Input(_));
        let gap = if is_input && self.has_printed { "\n" } else { "" };
        self.has_printed = true;
        let heading = style(text::one_line(&heading));
        let heading = if is_input { heading.bold() } else { heading };
        let mut lines = format!("{gap}{}{heading}\n", style(time).dim());
        if !body.is_empty() {
            lines += &ui::indented(body.trim_end(), "    ");
        }
        lines
    }

    /// A heading, and the text to indent under it.
    fn describe(&mut self, turn: u64, event: &TranscriptEvent) -> Option<(String, String)> {
        use TranscriptEvent as Event;
        let tool = |call: &String| self.tools.get(call).unwrap_or(call).clone();
        let note = |heading: String| (heading, String::new());
        Some(match event {
            Event::Deployed(deployment) => note(format!("deployment {deployment:.12}")),
            Event::Started { predecessor: None, imported } if imported.is_empty() => return None,
            Event::Started { predecessor, imported } => {
                let after = predecessor.as_ref().map(|id| format!(" as the successor of {id}"));
                let said =
                    imported.iter().map(|it| format!("{}: {}", it.role().as_str(), it.text()));
                (
                    format!("started{}", after.unwrap_or_default()),
                    said.collect::<Vec<_>>().join("\n"),
                )
            }
            Event::Input(start) => {
                let from = start.caller.as_ref().map(|it| format!(", from {}", it.principal_id));
                let heading = format!("Turn {turn}{}", from.unwrap_or_default());
                (heading, PromptPart::text_of(&start.input, &start.attachments, []))
            }
            Event::Reply { text, tool_calls, person, truncated, .. } => {
                self.tools = tool_calls.iter().map(|it| (it.id.clone(), it.name.clone())).collect();
                let by = person.as_ref().map(|id| format!(" by {id}")).unwrap_or_default();
                let cut = if *truncated { ", cut off at its length limit" } else { "" };
                (format!("reply{by}{cut}"), PromptPart::text_of(text, [], tool_calls))
            }
            Event::CallFailed(reason) => ("the model call failed".into(), reason.clone()),
            Event::ApprovalAsked { call } => note(format!("{} needs approval", tool(call))),
            Event::Decision { call, approved, by, .. } => {
                let verb = if *approved { "approved" } else { "denied" };
                note(format!("{} {verb} by {}", tool(call), by.principal_id))
            }
            Event::ToolResult { call, output } => {
                let kind = if output.is_error { "error" } else { "result" };
                let whole = output.whole_text();
                (
                    format!("{kind} of {}", tool(call)),
                    PromptPart::text_of(whole, &output.attachments, []),
                )
            }
            Event::LimitReached => note("the session reached its limit on usage".into()),
            Event::LimitLifted(by) => note(format!("{} let it go on", by.principal_id)),
            Event::TurnEnded(Ending::Failed) => note("the turn failed".into()),
            Event::TurnEnded(Ending::Cancelled) => note("the turn was cancelled".into()),
            Event::TurnEnded(Ending::Closed) => note("the turn was closed unfinished".into()),
            Event::Resumed => note("the turn was resumed".into()),
            Event::Compacted { messages, summary } => {
                (format!("{} summarised", text::counted(*messages, "message")), summary.clone())
            }
            Event::Cleared => note("history cleared".into()),
            _ => return None,
        })
    }
}
