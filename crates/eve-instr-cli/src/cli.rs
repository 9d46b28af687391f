//! Parses the command line and dispatches to a command. Each command's own arguments and help are under
//! `commands`.

use std::env;

use anyhow::Result;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand, parser::ValueSource};

use crate::{
    args::{GlobalOptions, SessionArg},
    commands::*,
    exit::{self, FailurePrinter},
    project::Project,
};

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
    command: Command,
    #[command(flatten)]
    pub(crate) options: GlobalOptions,
}

impl Cli {
    /// Parses the process's arguments. An empty environment variable counts as unset. Also returns what
    /// prints a failure in the command's output format.
    pub(crate) fn from_process() -> (Self, Option<FailurePrinter>) {
        let command = Self::command().mut_args(|arg| match arg.get_env().and_then(env::var_os) {
            Some(value) if value.is_empty() => arg.env(None),
            _ => arg,
        });
        let matches = parse(command);
        let json =
            matches.subcommand().and_then(|(_, options)| options.try_get_one("json").ok()?);
        let mut cli = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        if let Command::Replay(args) = &mut cli.command {
            args.is_model_typed = matches.value_source("model") == Some(ValueSource::CommandLine);
        }
        let printer: Option<FailurePrinter> = match json {
            _ if cli.serves_many_turns() => Some(chat::emit_error),
            Some(&true) => Some(exit::print_as_json),
            _ => None,
        };
        (cli, printer)
    }

    pub(crate) fn serves_many_turns(&self) -> bool {
        matches!(&self.command, Command::Chat(args) if args.speaks_json)
    }
}

/// Parses with only the subcommands that the arguments name, because clap copies every global option into
/// every subcommand, which takes a tenth of startup time. Falls back to `full` for help and errors.
fn parse(full: clap::Command) -> ArgMatches {
    let named =
        full.get_subcommands().filter(|it| env::args_os().any(|word| word == it.get_name()));
    let short = clap::Command::new("").args(full.get_arguments()).subcommands(named);
    short.subcommand_required(true).try_get_matches().unwrap_or_else(|_| full.get_matches())
}

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    Build(build::Args),
    Inspect(inspect::Args),
    Send(send::Args),
    Chat(chat::Args),
    Preview(preview::Args),
    Explain(explain::Args),
    Test(test::Args),
    Diff(diff::Args),
    Replay(replay::Args),
    Cost(cost::Args),
    History(history::Args),
    Sessions(sessions::Args),
    /// Empty the model's history; system text, memos and past calls stay
    #[command(after_help = "Example:\n  eve-instr clear demo")]
    Clear(SessionArg),
    /// Replace all finished turns with a summary
    #[command(after_help = "Example:\n  eve-instr compact demo")]
    Compact(SessionArg),
    Resume(resume::Args),
    Fork(controls::ForkArgs),
    /// Remove all that is stored of a session
    #[command(after_help = "Example:\n  eve-instr delete demo")]
    Delete(SessionArg),
    Prune(prune::Args),
    Export(transfer::ExportArgs),
    Import(transfer::ImportArgs),
    Memory(memory::Args),
    Completions(completions::Args),
}

pub(crate) async fn run(cli: Cli) -> Result<()> {
    let project = &Project::new(cli.options);
    match cli.command {
        Command::Init(args) => init::run(args),
        Command::Build(args) => build::run(project, args),
        Command::Inspect(args) => inspect::run(project, args),
        Command::Send(args) => send::run(project, args).await,
        Command::Chat(args) => chat::run(project, args).await,
        Command::Preview(args) => preview::run(project, args).await,
        Command::Explain(args) => explain::run(project, args).await,
        Command::Test(args) => test::run(project, args).await,
        Command::Diff(args) => diff::run(project, args).await,
        Command::Cost(args) => cost::run(project, args).await,
        Command::Replay(args) => replay::run(project, args).await,
        Command::History(args) => history::run(project, args).await,
        Command::Sessions(args) => sessions::run(project, args).await,
        Command::Clear(args) => controls::clear_stored(project, args.session).await,
        Command::Compact(args) => {
            controls::compact(project, &project.connected_session(args.session).await?).await
        }
        Command::Resume(args) => resume::run(project, args).await,
        Command::Fork(args) => controls::fork(project, args).await,
        Command::Delete(args) => controls::delete(project, args).await,
        Command::Memory(args) => memory::run(project, args).await,
        Command::Prune(args) => prune::run(project, args).await,
        Command::Export(args) => transfer::export(project, args).await,
        Command::Import(args) => transfer::import(project, args).await,
        Command::Completions(args) => completions::run(args, Cli::command()),
    }
}
