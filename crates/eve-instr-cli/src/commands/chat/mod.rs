//! `chat`: many turns, from a terminal or from a pipe.

mod interactive;
mod json;
mod line_editor;
mod pipe;
mod state;

use std::io::{self, IsTerminal};

use anyhow::Result;

pub(crate) use self::json::emit_error;
use self::state::Chat;
use crate::{args::TurnArgs, exit::AlreadyReported, project::Project, ui::say};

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
    pub(crate) speaks_json: bool,
    /// How many requests with an id may run at once
    #[arg(long, value_name = "N", default_value_t = 256,
        value_parser = clap::value_parser!(u32).range(1..=i64::from(json::MAX_REQUESTS)))]
    concurrency: u32,
}

pub(crate) async fn run(project: &Project, args: Args) -> Result<()> {
    talk(project, &args).await?;
    // Any turn that the shutdown cancelled has already reported its error.
    if project.shutdown().is_overdue() { Err(AlreadyReported.into()) } else { Ok(()) }
}

async fn talk(project: &Project, Args { turn, speaks_json, concurrency }: &Args) -> Result<()> {
    let chat = Chat::open(project, turn).await?;
    if *speaks_json {
        return json::serve(chat, *concurrency).await;
    }
    if io::stdin().is_terminal() {
        return interactive::run(chat).await;
    }
    if turn.session.is_none() {
        say!(Note, "session {}", chat.session.id());
    }
    pipe::run(chat).await
}
