//! The `eve-instr` command. Handles arguments and presentation; session logic is in the runtime crate.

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
    let (cli, printer) = cli::Cli::from_process();
    exit::report(run(cli), printer)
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
    // Do not wait for a terminal read that may still be blocked, since its result is not needed.
    executor.shutdown_background();
    result
}
