//! The project's chores, run as `cargo xtask`.

mod bench;
mod boundaries;
mod ci;
mod circles;
mod crash;
mod dist;
#[cfg(unix)]
mod eve;
mod features;
mod install;
mod install_npm;
mod node;
mod scripts;

use std::{
    env,
    path::{Path, PathBuf},
    process,
};

use anyhow::{Context, Result};
use clap::Parser;
use xshell::{Shell, cmd};

/// The project's chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Check formatting, lints, features, tests, benchmarks and docs
    Ci {
        /// Add the slow tests, and fail if a check lacks a tool or a server
        #[arg(long)]
        all: bool,
    },
    /// Run the black-box cases in conformance/ against the CLI, on each engine (needs Python 3.11)
    Conformance {
        /// Another folder with `loader/` and `lifecycle/` cases
        #[arg(default_value = "conformance")]
        suite: PathBuf,
    },
    /// Kill turns at random points, redeliver them, and check that nothing is lost or doubled
    Crash(crash::Options),
    /// Record sessions on real eve, import them, and compare them with what eve sent (needs Node 24)
    #[cfg(unix)]
    Eve,
    /// Run the criterion benchmarks, and compare their ratios with the targets
    Bench,
    /// Write the npm packages for this platform to target/dist (needs npm)
    Dist(dist::Options),
    /// Install with npm, with pnpm, from crates and from git outside the checkout, and use the result
    Install {
        /// Leave out the crates and git
        #[arg(long)]
        only_npm: bool,
        #[command(flatten)]
        dist: dist::Options,
    },
}

fn main() -> Result<()> {
    let task = Task::parse();
    if env::var_os("CARGO_MANIFEST_DIR").is_some() {
        return restart_outside_cargo();
    }
    let sh = Shell::new()?;
    sh.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("no workspace")?);
    match task {
        Task::Ci { all } => ci::run(&sh, all),
        Task::Conformance { suite } => {
            let binary = build_cli(&sh)?;
            for engine in node::Available::find(&sh).engines() {
                println!("With `--engine {engine}`:");
                let _engine = sh.push_env("EVE_INSTR_ENGINE", engine);
                cmd!(sh, "python3 conformance/run-loader --bin {binary} {suite}/loader").run()?;
                cmd!(sh, "python3 conformance/run --bin {binary} {suite}/lifecycle").run()?;
            }
            Ok(())
        }
        Task::Crash(options) => crash::run(&sh, &build_cli(&sh)?, &options),
        #[cfg(unix)]
        Task::Eve => eve::run(&sh, &build_cli(&sh)?),
        Task::Bench => bench::run(&sh),
        Task::Dist(options) => dist::run(&sh, &options).map(drop),
        Task::Install { only_npm, dist } => {
            install_npm::run(&sh, &dist::run(&sh, &dist)?)?;
            if only_npm { Ok(()) } else { install::run(&sh) }
        }
    }
}

/// ring's build script watches the variables that `cargo run` sets. With them, going between a chore
/// and plain cargo would rebuild most of the workspace.
fn restart_outside_cargo() -> Result<()> {
    let mut command = process::Command::new(env::current_exe()?);
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }
    process::exit(command.args(env::args_os().skip(1)).status()?.code().unwrap_or(1))
}

/// Builds the CLI with the features that `ci` tests it with, so that no crate is built twice.
fn build_cli(sh: &Shell) -> Result<PathBuf> {
    cmd!(sh, "cargo build --locked --workspace --all-features --all-targets").run()?;
    Ok(target_folder(sh).join("debug/eve-instr").with_extension(env::consts::EXE_EXTENSION))
}

fn target_folder(sh: &Shell) -> PathBuf {
    sh.current_dir().join(sh.var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}
