//! One module for each command, or group of small ones.

mod approvals;
pub(crate) mod build;
pub(crate) mod chat;
pub(crate) mod completions;
pub(crate) mod controls;
pub(crate) mod diff;
pub(crate) mod explain;
pub(crate) mod history;
pub(crate) mod init;
pub(crate) mod inspect;
pub(crate) mod memory;
mod outcome;
pub(crate) mod preview;
pub(crate) mod prune;
mod record;
pub(crate) mod resume;
pub(crate) mod send;
pub(crate) mod sessions;
pub(crate) mod test;
mod transcript;
pub(crate) mod transfer;
mod watch;

use anyhow::Result;

use crate::{
    args::{Cli, Command},
    project::Project,
};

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
        Command::History(args) => history::run(project, args).await,
        Command::Sessions(args) => sessions::run(project, args).await,
        Command::Clear(args) => controls::run_clear(project, args).await,
        Command::Compact(args) => controls::run_compact(project, args).await,
        Command::Resume(args) => resume::run(project, args).await,
        Command::Fork(args) => controls::run_fork(project, args).await,
        Command::Delete(args) => controls::run_delete(project, args).await,
        Command::Memory(args) => memory::run(project, args).await,
        Command::Prune(args) => prune::run(project, args).await,
        Command::Export(args) => transfer::export(project, args).await,
        Command::Import(args) => transfer::import(project, args).await,
        Command::Completions(args) => completions::run(args),
    }
}
