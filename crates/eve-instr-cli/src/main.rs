//! The `eve-instr` command. It holds arguments and presentation, and no rule of a session.

mod args;
mod cli;
mod commands;
mod exit;
mod input;
mod project;
mod selection;
mod sender;
mod shutdown;
mod turn_name;
mod ui;

use std::process::ExitCode;

use anyhow::Context;

fn main() -> ExitCode {
    let (cli, format) = cli::Cli::from_process();
    exit::report(run(cli), format)
}

fn run(cli: cli::Cli) -> anyhow::Result<()> {
    if let Some(folder) = &cli.options.directory {
        std::env::set_current_dir(folder)
            .with_context(|| format!("cannot enter {}", folder.display()))?;
    }
    // One thread is enough for one turn, since scripts and the store have threads of their own.
    let mut executor = match cli.serves_many_turns() {
        true => tokio::runtime::Builder::new_multi_thread(),
        false => tokio::runtime::Builder::new_current_thread(),
    };
    let executor = executor.enable_all().build()?;
    let result = executor.block_on(cli::run(cli));
    // A read from the terminal may still be waiting, and nothing needs its answer.
    executor.shutdown_background();
    result
}
