//! `completions`: a script for the shell.

use anyhow::Result;
use clap::CommandFactory;

use crate::{args::Cli, ui};

/// Print shell completions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(eve-instr completions bash)")]
pub(crate) struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub(super) fn run(Args { shell }: Args) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "eve-instr", &mut script);
    Ok(ui::print(&String::from_utf8(script)?)?)
}
