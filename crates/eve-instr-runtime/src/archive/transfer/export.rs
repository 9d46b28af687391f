//! Writing sessions out.

use std::io::{self, Write};

use eve_instr_model::journal::FORMAT;
use eve_instr_store::Document;

use super::{
    Content, Header, Line, StoredDocument, Totals, TransferReport, check_of, check_of_document,
    check_of_times,
};
use crate::{Error, Session, Tenant};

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
/// [`Tenant::import`] takes. A running turn is not waited for. Memories belong to no session, and
/// [`Tenant::export_all`] takes them too.
pub async fn export(
    sessions: impl IntoIterator<Item = Session>,
    mut output: impl Write,
) -> Result<TransferReport, ExportError> {
    let mut report = TransferReport::default();
    for session in sessions {
        write_session(&session, &mut output).await?;
        if report.sessions.is_empty() {
            let page = session.tenant().documents().next().await;
            report.leaves_documents = page.map_err(Error::from)?.is_some();
        }
        report.sessions.push(session.id().clone());
    }
    end(report, output)
}

impl Tenant {
    /// Like [`export`], for every session and every memory of the tenant. A damaged
    /// session is left out, and named in [`TransferReport::damaged`].
    pub async fn export_all(&self, mut output: impl Write) -> Result<TransferReport, ExportError> {
        let mut report = TransferReport::default();
        // Oldest first, so that they are listed in the same order where they arrive.
        for id in self.sessions().await?.into_iter().rev().map(|summary| summary.session) {
            let session = self.session(id.clone());
            // A trial first, since half a session would spoil the export for all the others.
            let mut trial = Trial(Some(Vec::new()));
            let written = match (write_session(&session, &mut trial).await, trial.0) {
                (Err(ExportError::Session(Error::Damaged { .. })), _) => {
                    report.damaged.push(id);
                    continue;
                }
                (Ok(()), Some(lines)) => Ok(output.write_all(&lines)?),
                (Ok(()), None) => write_session(&session, &mut output).await,
                (failed, _) => failed,
            };
            match written {
                Ok(()) => report.sessions.push(id),
                // It has been deleted since it was listed, and nothing of it was written.
                Err(ExportError::Session(Error::NotFound(_))) => {}
                Err(error) => return Err(error),
            }
        }
        let mut pages = self.documents();
        while let Some(page) = pages.next().await.map_err(Error::from)? {
            for (name, document) in page {
                write_line(&document_line(name, document), &mut output)?;
                report.documents += 1;
            }
        }
        end(report, output)
    }
}

/// Keeps what is written while that is little, so that most sessions are read only once.
struct Trial(Option<Vec<u8>>);

impl Write for Trial {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const MOST_BYTES: usize = 1 << 20;
        self.0.take_if(|kept| kept.len() + bytes.len() > MOST_BYTES);
        self.0.as_mut().map_or(Ok(bytes.len()), |kept| kept.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn document_line(name: String, document: Document) -> Line {
    let check = check_of_document(&name, &document);
    let Document { version, owner, writers, updated, content } = document;
    let content = String::from_utf8(content)
        .map_or_else(|error| Content::Bytes(error.into_bytes()), Content::Text);
    Line::Document(StoredDocument {
        name,
        owner,
        writers,
        updated,
        version: version.0,
        content,
        check,
    })
}

fn end(report: TransferReport, mut output: impl Write) -> Result<TransferReport, ExportError> {
    let totals = Totals { sessions: report.sessions.len() as u64, documents: report.documents };
    write_line(&Line::End(totals), &mut output)?;
    output.flush()?;
    Ok(report)
}

async fn write_session(session: &Session, output: &mut impl Write) -> Result<(), ExportError> {
    let mut reader = session.journal().read_from(&session.key, 1).await?;
    let summary = session.journal().summary(&session.key).await.map_err(Error::from)?;
    let summary = summary.ok_or_else(|| Error::NotFound(session.id().clone()))?;
    let (id, created, updated) = (summary.session, summary.created, summary.updated);
    let header = Header {
        format: FORMAT,
        id,
        commits: reader.head.number,
        created,
        updated,
        check: check_of_times(created, updated),
    };
    write_line(&Line::Session(header), output)?;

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
