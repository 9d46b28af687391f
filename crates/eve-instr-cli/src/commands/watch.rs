//! Showing a turn while it runs, and cancelling it on Ctrl-C.

use std::{
    io::{self, IsTerminal},
    time::{Duration, Instant},
};

use console::Term;
use eve_instr_runtime::{Error, Outcome, RunningTurn, TurnEvent};
use futures_util::StreamExt;

use crate::{
    args::Format,
    ui::{self, Level, text},
};

const TICK: Duration = Duration::from_millis(100);
const FRAMES: [char; 8] = ['⠁', '⠂', '⠄', '⡀', '⢀', '⠠', '⠐', '⠈'];

/// Waits for `turn`, and prints its reply unless the format is JSON.
///
/// A terminal gets text as it arrives. A pipe gets only the final reply, once it is stored, so
/// that a script never takes half a reply for a whole one.
pub(super) async fn watch(mut turn: RunningTurn, format: Format) -> anyhow::Result<Outcome> {
    let mut screen = Screen {
        streams: io::stdout().is_terminal() && !format.json,
        shows_progress: io::stderr().is_terminal(),
        spinning_since: None,
        activity: "waiting",
        line_is_open: false,
    };
    let cancellation = turn.cancellation();
    let mut interrupt = std::pin::pin!(tokio::signal::ctrl_c());
    loop {
        tokio::select! {
            event = turn.next() => match event {
                Some(event) => screen.show(event)?,
                None => break,
            },
            Ok(()) = &mut interrupt, if !cancellation.is_cancelled() => cancellation.cancel(),
            () = tokio::time::sleep(TICK), if screen.shows_progress => screen.tick()?,
        }
    }
    screen.finish_line()?;
    let outcome: Result<Outcome, Error> = turn.await;
    if let Ok(Outcome::Replied(reply)) = &outcome {
        if !format.json && (reply.repeated || !screen.streams) {
            ui::print_data(&format!("{}\n", reply.text))?;
        }
        if reply.truncated {
            ui::say(Level::Warning, "the model stopped at its limit on a reply's length");
        }
    }
    Ok(outcome?)
}

struct Screen {
    streams: bool,
    shows_progress: bool,
    spinning_since: Option<Instant>,
    activity: &'static str,
    /// Whether streamed text has left the cursor in the middle of a line.
    line_is_open: bool,
}

impl Screen {
    fn show(&mut self, event: TurnEvent) -> io::Result<()> {
        let columns = ui::width() - 2;
        let (activity, line) = match event {
            TurnEvent::Text(text) if self.streams && !text.is_empty() => {
                self.stop_spinner()?;
                self.line_is_open = !text.ends_with('\n');
                return ui::print_data(&text);
            }
            TurnEvent::ToolCalled(call) => {
                ("running tools", format!("→ {}", text::excerpt(&text::tool_call(&call), columns)))
            }
            TurnEvent::ToolFinished(_, output) => {
                let mark = if output.is_error { '✗' } else { '←' };
                ("waiting", format!("{mark} {}", text::excerpt(&output.text, columns)))
            }
            TurnEvent::Compacting => ("summarising", "Summarising older history.".into()),
            TurnEvent::Compacted(done) => ("waiting", text::compaction(&done)),
            TurnEvent::CompactionFailed(reason) => {
                self.finish_line()?;
                self.activity = "waiting";
                ui::say(
                    Level::Warning,
                    format!("compaction failed, and history is unchanged: {reason}"),
                );
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.finish_line()?;
        self.activity = activity;
        if self.shows_progress {
            ui::say(Level::Note, line);
        }
        Ok(())
    }

    /// The line is not padded, as progress bars are: the terminal's echo of Ctrl-C would wrap, and
    /// leave it behind.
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
        self.stop_spinner()?;
        if std::mem::take(&mut self.line_is_open) { ui::print("\n") } else { Ok(()) }
    }
}
