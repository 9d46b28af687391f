//! `clear`, `compact`, `fork` and `delete`.

use anyhow::{Result, bail};
use eve_instr_model::SessionId;
use eve_instr_runtime::Session;

use crate::{
    args::SessionArg,
    project::{Project, StoreOpenMode},
    selection::{self, SessionSelection},
    turn_name::{TurnRef, turn_number},
    ui::{say, text},
};

/// Copy a session as it stood after a turn
#[derive(clap::Args)]
#[command(after_help = "Example:\n  eve-instr fork demo demo-retry --turn 2")]
pub(crate) struct ForkArgs {
    #[command(flatten)]
    target: SessionArg,
    /// The id of the copy
    new: SessionId,
    /// The last turn to keep, counted from 1; 0 keeps none [default: the latest that ended]
    #[arg(long, value_name = "N|ID")]
    turn: Option<TurnRef>,
}

/// Clears a session, with its agent if a memory has yet to capture a turn. A broken agent must not keep anyone
/// from clearing.
pub(crate) async fn clear_stored(project: &Project, id: SessionId) -> Result<()> {
    let mut session = project.stored_session(id.clone()).await?;
    if session.view().await?.has_pending_capture {
        match project.load_strict().and_then(|build| Project::agent(&build)) {
            Ok(agent) => {
                session = project
                    .without_models(agent, StoreOpenMode::Existing)
                    .await?
                    .tenant
                    .session(id);
            }
            Err(error) => say!(
                Warning,
                "no memory captures the latest turn, since the agent cannot be loaded: {error:#}"
            ),
        }
    }
    clear(project, &session).await
}

pub(crate) async fn clear(project: &Project, session: &Session) -> Result<()> {
    let cleared = session.clear().await;
    show_faults(project);
    cleared?;
    say!(Note, "Cleared the history of session {}.", session.id());
    Ok(())
}

pub(crate) async fn compact(project: &Project, session: &Session) -> Result<()> {
    let done = tokio::select! {
        done = session.compact() => done,
        () = project.shutdown().interruption() => bail!("the compaction was cancelled"),
    };
    show_faults(project);
    let done = done?.as_ref().map(text::compaction);
    say!(Note, "{}", done.as_deref().unwrap_or("There is no finished turn to summarise."));
    Ok(())
}

fn show_faults(project: &Project) {
    project.faults().for_each(|fault| say!(Warning, "{fault}"));
}

pub(crate) async fn fork(
    project: &Project,
    ForkArgs { target, new, turn }: ForkArgs,
) -> Result<()> {
    let session = project.stored_session(target.session).await?;
    let turn = match turn {
        Some(TurnRef::Number(number)) => Some(number),
        named => turn_number(named, &session).await?,
    };
    let fork = session.fork(new, turn).await?;
    let (copy, turn) = (fork.id(), fork.view().await?.turns);
    say!(Note, "Session {copy} is {} as it was after turn {turn}.", session.id());
    Ok(())
}

pub(crate) async fn delete(project: &Project, args: SessionArg) -> Result<()> {
    let (id, stored) = (args.session, project.stored(StoreOpenMode::Existing).await?);
    let selection = SessionSelection { ids: vec![id.clone()], ..SessionSelection::default() };
    // Ignore errors from this lookup, so that a damaged session can still be deleted.
    let is_recorded = selection.recorded(&stored).await.is_ok_and(|found| !found.is_empty());
    stored.tenant.session(id.clone()).delete().await?;
    say!(Note, "Deleted session {id}.");
    if is_recorded {
        selection::hint_at_recording();
    }
    Ok(())
}
