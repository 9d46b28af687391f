//! One module for each command, or group of small ones.

pub(crate) mod build;
mod chat;
mod controls;
mod explain;
mod history;
mod init;
mod inspect;
mod preview;
mod send;
mod watch;

use anyhow::Result;
use clap::CommandFactory;

use crate::{
    args::{Cli, Command},
    project::Project,
    ui,
};

pub(crate) async fn run(cli: Cli) -> Result<()> {
    let project = &Project::new(cli.options);
    match cli.command {
        Command::Init { folder } => init::run(&folder.unwrap_or_default()),
        Command::Build(args) => build::run(project, args),
        Command::Inspect(format) => inspect::run(project, format),
        Command::Send { turn, delivery_id, format, input } => {
            send::send(project, &turn, delivery_id, input, format).await
        }
        Command::Resume { target, decision, format } => {
            send::resume(project, target.session, &decision, format).await
        }
        Command::Chat(turn) => chat::run(project, &turn).await,
        Command::Preview { turn, body, format, input } => {
            preview::run(project, &turn, input, body, format).await
        }
        Command::Explain { session, call, body, format } => {
            let session = project.session_or_latest(&project.stored().await?, session).await?;
            explain::run(&session, call, body, format).await
        }
        Command::History { session, format } => {
            let session = project.session_or_latest(&project.stored().await?, session).await?;
            history::history(&session, format).await
        }
        Command::Sessions(format) => history::sessions(project, format).await,
        Command::Clear(target) => {
            controls::clear(&project.session(&project.stored().await?, target.session)).await
        }
        Command::Compact(target) => {
            controls::compact(&send::connect(project, target.session).await?).await
        }
        Command::Fork { target, new, turn } => {
            controls::fork(&project.session(&project.stored().await?, target.session), new, turn)
                .await
        }
        Command::Delete(target) => {
            controls::delete(&project.session(&project.stored().await?, target.session)).await
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "eve-instr", &mut script);
            Ok(ui::print(&String::from_utf8(script)?)?)
        }
    }
}
