//! Showing a turn while it runs, and cancelling it on Ctrl-C or after SIGTERM.

use std::{
    collections::HashSet,
    io::{self, IsTerminal},
    time::{Duration, Instant},
};

use console::Term;
use eve_instr_model::Usage;
use eve_instr_runtime::{Error, Outcome, RunningTurn, TurnEvent, Warning};
use futures_util::StreamExt;

use crate::{
    args::OutputFormat,
    project::Project,
    ui::{self, say, text, word_wrap::WordWrap},
};

const TICK: Duration = Duration::from_millis(100);
const FRAMES: [char; 8] = ['⠁', '⠂', '⠄', '⡀', '⢀', '⠠', '⠐', '⠈'];

/// Waits for `turn`, and prints its reply unless the format is JSON.
///
/// A terminal gets text as it arrives. A pipe gets only the final reply, once it is stored, so
/// that a script never takes half a reply for a whole one.
pub(super) async fn watch(
    project: &Project,
    mut turn: RunningTurn,
    format: OutputFormat,
) -> io::Result<(Result<Outcome, Error>, Usage)> {
    let mut screen = TurnPrinter {
        streams: io::stdout().is_terminal() && !format.json,
        shows_progress: io::stderr().is_terminal(),
        spinning_since: None,
        activity: "waiting",
        wrap: Term::stdout().size_checked().map(|(_, columns)| WordWrap::new(columns.into())),
        line_is_open: false,
        reported: HashSet::new(),
    };
    let cancellation = turn.cancellation();
    let mut interrupt = std::pin::pin!(project.shutdown().interruption());
    loop {
        tokio::select! {
            event = turn.next() => {
                for fault in project.faults() {
                    screen.warn(&fault.to_string())?;
                    screen.reported.extend(fault.call().map(|call| call.id.clone()));
                }
                let Some(event) = event else { break };
                screen.show(event)?;
            }
            () = &mut interrupt, if !cancellation.is_cancelled() => cancellation.cancel(),
            () = tokio::time::sleep(TICK), if screen.shows_progress => screen.tick()?,
        }
    }
    screen.finish_line()?;
    let (outcome, usage) = turn.metered().await;
    if let Ok(Outcome::Replied(reply)) = &outcome {
        if !format.json && (reply.repeated || !screen.streams) {
            ui::print_data(&format!("{}\n", reply.text))?;
        }
        if reply.truncated {
            say!(Warning, "the model stopped at its limit on a reply's length");
        }
    }
    Ok((outcome, usage))
}

struct TurnPrinter {
    streams: bool,
    shows_progress: bool,
    spinning_since: Option<Instant>,
    activity: &'static str,
    /// `None` if the terminal's width is unknown.
    wrap: Option<WordWrap>,
    /// Whether streamed text has left the cursor in the middle of a line.
    line_is_open: bool,
    /// The ids of the tool calls whose failure has already been shown with its causes.
    reported: HashSet<String>,
}

impl TurnPrinter {
    fn show(&mut self, event: TurnEvent) -> io::Result<()> {
        let columns = ui::width() - 2;
        let (activity, line) = match event {
            TurnEvent::Text(text) if self.streams => {
                let text = text::escape_for_terminal(&text);
                let text = self.wrap.as_mut().map(|wrap| wrap.push(&text)).unwrap_or(text);
                return self.write(&text);
            }
            TurnEvent::ToolCalled(call) => {
                ("running tools", format!("→ {}", text::excerpt(&call.to_string(), columns)))
            }
            TurnEvent::ToolFinished(call, output) if output.is_error && !self.shows_progress => {
                if self.reported.contains(&call.id) {
                    return Ok(());
                }
                let (name, error) =
                    (text::excerpt(&call.name, 64), text::excerpt(&output.text, 400));
                return self.warn(&format!("tool `{name}` gave no result: {error}"));
            }
            TurnEvent::Shortened(results) => {
                ("waiting", format!("Shortened {} to fit.", text::counted(results, "tool result")))
            }
            // Already shown, with its cause, from `Project::faults`.
            TurnEvent::Warning(Warning::CaptureFailed { .. } | Warning::CompactionFailed) => {
                return Ok(());
            }
            TurnEvent::Warning(warning) => return self.warn(&warning.to_string()),
            TurnEvent::ToolFinished(_, output) => {
                let mark = if output.is_error { '✗' } else { '←' };
                ("waiting", format!("{mark} {}", text::excerpt(&output.text, columns)))
            }
            TurnEvent::Compacting => ("summarising", "Summarising older history.".into()),
            TurnEvent::Compacted(done) => ("waiting", text::compaction(&done)),
            _ => return Ok(()),
        };
        self.finish_line()?;
        self.activity = activity;
        if self.shows_progress {
            say!(Note, "{line}");
        }
        Ok(())
    }

    /// Shows a part of the reply, which is already escaped.
    fn write(&mut self, text: &str) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        self.stop_spinner()?;
        self.line_is_open = !text.ends_with('\n');
        ui::print(text)
    }

    fn warn(&mut self, warning: &str) -> io::Result<()> {
        self.finish_line()?;
        self.activity = "waiting";
        say!(Warning, "{warning}");
        Ok(())
    }

    /// Redraws the spinner. The line is not padded to the terminal's width, since the echo of Ctrl-C
    /// would then wrap and leave the spinner on the screen.
    fn tick(&mut self) -> io::Result<()> {
        if self.line_is_open {
            return Ok(());
        }
        let waited = self.spinning_since.get_or_insert_with(Instant::now).elapsed();
        let frame = FRAMES[waited.div_duration_f32(TICK) as usize % FRAMES.len()];
        let line = format!("{frame} {} {}s (Ctrl-C cancels)", self.activity, waited.as_secs());
        let terminal = Term::buffered_stderr();
        terminal.clear_line()?;
        terminal.write_str(&line)?;
        terminal.flush()
    }

    fn stop_spinner(&mut self) -> io::Result<()> {
        self.spinning_since.take().map_or(Ok(()), |_| Term::stderr().clear_line())
    }

    fn finish_line(&mut self) -> io::Result<()> {
        let held_back = self.wrap.as_mut().map(WordWrap::finish_line);
        self.write(&held_back.unwrap_or_default())?;
        self.stop_spinner()?;
        if std::mem::take(&mut self.line_is_open) { ui::print("\n") } else { Ok(()) }
    }
}
