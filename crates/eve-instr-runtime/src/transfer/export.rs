//! Writing sessions out.

use std::io::{self, Write};

use eve_instr_model::journal::FORMAT;

use super::{Header, Line, check_of};
use crate::{
    Error, Session,
    driver::{Reader, retrying},
};

/// Why an export stopped. What was written by then lacks its last line, so no import takes it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExportError {
    /// A session is missing or damaged, or the store failed.
    #[error(transparent)]
    Session(#[from] Error),
    /// The output took no more.
    #[error("cannot write the export")]
    Write(#[from] io::Error),
}

/// Writes all that is stored of `sessions` to `output`, a commit at a time, as JSON Lines that
/// [`Runtime::import`](crate::Runtime::import) takes. A running turn is not waited for.
pub async fn export(
    sessions: impl IntoIterator<Item = Session>,
    mut output: impl Write,
) -> Result<(), ExportError> {
    let mut count = 0;
    for session in sessions {
        write_session(&session, &mut output).await?;
        count += 1;
    }
    write_line(&Line::End { sessions: count }, &mut output)?;
    Ok(output.flush()?)
}

async fn write_session(session: &Session, output: &mut impl Write) -> Result<(), ExportError> {
    let (store, key, head) = (session.store(), &session.key, session.require().await?);
    let summary = retrying(|| store.summary(key)).await.map_err(Error::from)?;
    let summary = summary.ok_or_else(|| Error::NotFound(session.id().clone()))?;
    let (id, created, updated) = (summary.session, summary.created, summary.updated);
    let header = Header { format: FORMAT, id, commits: head.number, created, updated };
    write_line(&Line::Session(header), output)?;

    let mut reader = Reader::new(store, key, 1, head);
    while let Some(commit) = reader.next().await? {
        let Ok(data) = String::from_utf8(commit.bytes) else {
            return Err(reader.damage().await.into());
        };
        let (number, key) = (commit.revision.number, commit.revision.key.0);
        write_line(&Line::Commit { key, check: check_of(number, key, &data), data }, output)?;
    }
    Ok(())
}

fn write_line(line: &Line, output: &mut impl Write) -> io::Result<()> {
    let mut bytes = serde_json::to_vec(line)?;
    bytes.push(b'\n');
    output.write_all(&bytes)
}
