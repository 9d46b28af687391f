//! The command line. Each command's own arguments and help are beside it, under `commands`.

mod global;
mod shared;

use std::env;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

pub(crate) use self::{global::Options, shared::*};
use crate::commands::*;

/// Runs an eve agent folder with no Node, keeps its sessions, and shows what its model is told.
#[derive(Parser)]
#[command(
    name = "eve-instr",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  eve-instr init my-agent
  eve-instr -C my-agent --model echo send \"Hello\"
  eve-instr -C my-agent --model anthropic/claude-sonnet-5 chat --continue

Exit status: 0 done, 1 the agent or the turn failed, 2 wrong usage, 3 parked."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) options: Options,
}

impl Cli {
    /// Parses the process's arguments. A variable that is set to nothing counts as unset. With
    /// them comes the format of whichever command it is, in which a failure is reported.
    pub(crate) fn from_process() -> (Self, Format) {
        let command = Self::command().mut_args(|arg| match arg.get_env().and_then(env::var_os) {
            Some(value) if value.is_empty() => arg.env(None),
            _ => arg,
        });
        let matches = command.get_matches();
        let json =
            matches.subcommand().and_then(|(_, options)| options.try_get_one("json").ok()?);
        let cli = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        (cli, Format { json: json == Some(&true) })
    }
}

#[derive(Subcommand)]
pub(crate) enum Command {
    Init(init::Args),
    Build(build::Args),
    Inspect(inspect::Args),
    Send(send::Args),
    Chat(chat::Args),
    Preview(preview::Args),
    Explain(explain::Args),
    Test(test::Args),
    Diff(diff::Args),
    History(history::Args),
    Sessions(sessions::Args),
    Clear(controls::ClearArgs),
    Compact(controls::CompactArgs),
    Resume(resume::Args),
    Fork(controls::ForkArgs),
    Delete(controls::DeleteArgs),
    Prune(prune::Args),
    Export(transfer::ExportArgs),
    Import(transfer::ImportArgs),
    Memory(memory::Args),
    Completions(completions::Args),
}
