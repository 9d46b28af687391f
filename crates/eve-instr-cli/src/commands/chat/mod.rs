//! `chat`: many turns, from a terminal or from a pipe.

mod interactive;
mod json;
mod line_editor;
mod state;

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, bail};

use self::state::Chat;
use crate::{
    args::TurnArgs,
    exit::AlreadyReported,
    input::{self, InputError, InputLine},
    project::Project,
    ui::{self, Level},
};

/// Talk to the agent, picking up edits between turns
#[derive(clap::Args)]
#[command(after_help = "With piped input, each line is one turn.\n\n\
        Examples:\n  eve-instr chat --continue\n  eve-instr chat --session demo < questions.txt\n  \
        echo '{\"text\": \"Hello\"}' | eve-instr chat --json")]
pub(crate) struct Args {
    #[command(flatten)]
    turn: TurnArgs,
    /// Read requests and print events, each one JSON object on a line
    #[arg(long = "json")]
    speaks_json: bool,
}

pub(crate) async fn run(project: &Project, Args { turn, speaks_json }: Args) -> Result<()> {
    if let Err(error) = talk(project, &turn, speaks_json).await {
        if speaks_json {
            json::emit("error", None, json::failure(&error))?;
        }
        return Err(error);
    }
    // A turn that the shutdown cancelled has had its own error.
    if project.shutdown().is_overdue() { Err(AlreadyReported.into()) } else { Ok(()) }
}

async fn talk(project: &Project, turn: &TurnArgs, speaks_json: bool) -> Result<()> {
    let chat = Chat::open(project, turn).await?;
    if io::stdin().is_terminal() && !speaks_json {
        return interactive::run(chat).await;
    }
    if turn.session.is_none() && !speaks_json {
        ui::say(Level::Note, format!("session {}", chat.session.id()));
    }
    on_pipe(chat, speaks_json).await
}

/// Each line is a turn, whatever it starts with. Later lines follow on from earlier ones, so the
/// first failure ends the chat. In JSON, a failure is an event and the chat goes on.
async fn on_pipe(mut chat: Chat<'_>, speaks_json: bool) -> Result<()> {
    let (shutdown, mut lines) = (chat.project.shutdown(), input::lines());
    loop {
        let next = tokio::select! {
            next = shutdown.unless_requested(lines.recv()) => next,
            Ok(()) = tokio::signal::ctrl_c() => bail!("interrupted"),
        };
        let InputLine { number, text } = match next {
            Some(Some(line)) => line,
            Some(None) => return Ok(()),
            None => {
                return lines.try_recv().map_or(Ok(()), |line| unsent("SIGTERM came", line.number));
            }
        };
        if ui::output_is_closed() {
            return unsent("standard output is closed", number);
        }
        chat.pick_up_edits().await;
        let sent = match text {
            Ok(text) if speaks_json => json::answer(&chat, &text).await,
            Ok(text) => chat.send(&text).await,
            Err(error @ (InputError::TooLong | InputError::NotText)) if speaks_json => {
                let error =
                    anyhow::Error::from(error).context(format!("line {number} was not sent"));
                json::emit("error", None, json::failure(&error))
            }
            Err(error) => Err(error.into()),
        };
        sent.with_context(|| format!("stopped at line {number}"))?;
    }
}

fn unsent(reason: &str, first_line: u64) -> Result<()> {
    bail!("{reason}, so line {first_line} and those after it were not sent")
}
