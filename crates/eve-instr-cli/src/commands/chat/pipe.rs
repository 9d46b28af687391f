//! A chat on piped input.

use anyhow::{Context, Result, anyhow, bail};
use tokio::sync::mpsc::Receiver;

use super::state::Chat;
use crate::{
    input::{self, InputLine},
    shutdown::Shutdown,
    ui,
};

/// Sends each line as a turn, with no slash commands. Later lines depend on earlier lines, so the first
/// failure ends the chat.
pub(super) async fn run(mut chat: Chat<'_>) -> Result<()> {
    let (shutdown, mut lines) = (chat.project.shutdown(), input::lines());
    loop {
        let next = tokio::select! {
            next = next_line(shutdown, &mut lines) => next?,
            Ok(()) = tokio::signal::ctrl_c() => bail!("interrupted"),
        };
        let Some(InputLine { number, text }) = next else { return Ok(()) };
        if ui::output_is_closed() {
            return Err(unsent("standard output is closed", number));
        }
        chat.pick_up_edits().await;
        let sent = async { chat.send(&text?).await };
        sent.await.with_context(|| format!("stopped at line {number}"))?;
    }
}

/// Returns the next line, or `None` at end of input or on SIGTERM. Fails if SIGTERM left a line unsent.
pub(super) async fn next_line(
    shutdown: &Shutdown,
    lines: &mut Receiver<InputLine>,
) -> Result<Option<InputLine>> {
    match shutdown.unless_requested(lines.recv()).await {
        Some(next) => Ok(next),
        None => lines.try_recv().map_or(Ok(None), |line| Err(unsent("SIGTERM came", line.number))),
    }
}

pub(super) fn unsent(reason: &str, first_line: u64) -> anyhow::Error {
    anyhow!("{reason}, so line {first_line} and those after it were not sent")
}
