//! `clear`, `compact`, `fork` and `delete`.

use anyhow::Result;
use eve_instr_model::SessionId;
use eve_instr_runtime::Session;

use crate::ui::{self, Level, text};

pub(super) async fn clear(session: &Session) -> Result<()> {
    session.clear().await?;
    ui::say(Level::Note, format!("Cleared the history of session {}.", session.id()));
    Ok(())
}

pub(super) async fn compact(session: &Session) -> Result<()> {
    let done = session.compact().await?.as_ref().map(text::compaction);
    ui::say(Level::Note, done.as_deref().unwrap_or("There is no finished turn to summarise."));
    Ok(())
}

pub(super) async fn fork(session: &Session, new: SessionId, turn: Option<u64>) -> Result<()> {
    let fork = session.fork(new, turn).await?;
    let (copy, turn) = (fork.id(), fork.view().await?.turns);
    ui::say(
        Level::Note,
        format!("Session {copy} is {} as it was after turn {turn}.", session.id()),
    );
    Ok(())
}

pub(super) async fn delete(session: &Session) -> Result<()> {
    session.delete().await?;
    ui::say(Level::Note, format!("Deleted session {}.", session.id()));
    Ok(())
}
