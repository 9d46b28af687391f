//! `completions`: a script for the shell.

use anyhow::Result;

use crate::ui;

/// Print shell completions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(eve-instr completions bash)")]
pub(crate) struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub(crate) fn run(Args { shell }: Args, mut command: clap::Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "eve-instr", &mut script);
    Ok(ui::print(&String::from_utf8(script)?)?)
}
