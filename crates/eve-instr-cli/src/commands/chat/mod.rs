//! `chat`: many turns, from a terminal or from a pipe.

mod interactive;
mod json;
mod state;

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, bail};

use self::state::Chat;
use crate::{
    args::TurnArgs,
    input::PipedText,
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
    let ended = talk(project, &turn, speaks_json).await;
    if let (Err(error), true) = (&ended, speaks_json) {
        json::emit("error", None, json::failure(error))?;
    }
    ended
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
/// first failure ends the chat, unless a program is there to be told of it in JSON.
async fn on_pipe(mut chat: Chat<'_>, speaks_json: bool) -> Result<()> {
    let mut input = PipedText::new();
    for number in 1_u64.. {
        let reading = tokio::task::spawn_blocking(move || (input.next_line(), input));
        let line;
        (line, input) = tokio::select! {
            read = reading => read?,
            Ok(()) = tokio::signal::ctrl_c() => bail!("interrupted"),
        };
        let Some(line) = line.with_context(|| format!("stopped at line {number}"))? else {
            break;
        };
        if !line.trim().is_empty() {
            if ui::output_is_closed() {
                bail!(
                    "standard output is closed, so line {number} and those after it were not sent"
                );
            }
            chat.pick_up_edits().await;
            let sent =
                if speaks_json { json::answer(&chat, &line).await } else { chat.send(&line).await };
            sent.with_context(|| format!("stopped at line {number}"))?;
        }
    }
    Ok(())
}
