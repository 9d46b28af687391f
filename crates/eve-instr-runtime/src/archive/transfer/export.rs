//! Exporting stored sessions as JSON Lines.

use std::io::{self, Write};

use eve_instr_model::{JsonText, journal::FORMAT};
use eve_instr_store::{Document, StoreError};

use super::{
    DocumentBody, ExportLine, ExportTotals, ExportedDocument, SessionHeader, TransferReport,
    check_of, check_of_document, check_of_times,
};
use crate::{Error, Session, Tenant, journal::claimed_namespace, rules::State};

/// Why an export failed. The partial output has no end line, so an import rejects it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExportError {
    /// A session is missing or damaged, or the store failed.
    #[error(transparent)]
    Session(#[from] Error),
    /// Writing to the output failed.
    #[error("cannot write the export")]
    Write(#[from] io::Error),
}

/// Writes everything stored for `sessions` to `output`, a commit at a time, as JSON Lines for
/// [`Tenant::import`]. It does not wait for running turns. Memories belong to no session, so use
/// [`Tenant::export_all`] to include them.
pub async fn export(
    sessions: impl IntoIterator<Item = Session>,
    mut output: impl Write,
) -> Result<TransferReport, ExportError> {
    let mut report = TransferReport::default();
    for session in sessions {
        write_session(&session, &mut output).await?;
        if report.sessions.is_empty() {
            let page = session.journal().documents(session.tenant_id()).next().await;
            let mut page = page.map_err(Error::from)?.into_iter().flatten();
            report.leaves_documents = page.any(|(name, _)| claimed_namespace(&name).is_none());
        }
        report.sessions.push(session.id().clone());
    }
    end(report, 0, output)
}

impl Tenant {
    /// Like [`export`], for every session and every memory of the tenant. A damaged
    /// session is left out, and named in [`TransferReport::damaged`]. A session that is deleted meanwhile
    /// is left out too. One whole session is held in memory at a time.
    pub async fn export_all(&self, mut output: impl Write) -> Result<TransferReport, ExportError> {
        let mut report = TransferReport::default();
        // Oldest first, so that an import lists the sessions in the same order.
        for id in self.latest_ids(usize::MAX).await?.into_iter().rev() {
            // Buffer the session, since a partly written one would make the whole export invalid.
            let mut lines = Vec::new();
            match write_session(&self.session(id.clone()), &mut lines).await {
                Ok(()) => {
                    output.write_all(&lines)?;
                    report.sessions.push(id);
                }
                Err(ExportError::Session(Error::Damaged { .. })) => report.damaged.push(id),
                // The session was deleted before it was read, or while it was.
                Err(ExportError::Session(
                    Error::NotFound(_) | Error::Store(StoreError::Conflict { .. }),
                )) => {}
                Err(error) => return Err(error),
            }
        }
        let (mut pages, mut documents) = (self.documents(), 0);
        while let Some(page) = pages.next().await.map_err(Error::from)? {
            for (name, document) in page {
                report.documents += u64::from(claimed_namespace(&name).is_none());
                write_line(&document_line(name, document), &mut output)?;
                documents += 1;
            }
        }
        end(report, documents, output)
    }
}

fn document_line(name: String, document: Document) -> ExportLine {
    let check = check_of_document(&name, &document);
    let Document { version, owner, writers, updated, content } = document;
    let content = String::from_utf8(content)
        .map_or_else(|error| DocumentBody::Bytes(error.into_bytes()), DocumentBody::Text);
    ExportLine::Document(ExportedDocument {
        name,
        owner,
        writers,
        updated,
        version,
        content,
        check,
    })
}

/// Writes the last line. `documents` counts claims too, which the report leaves out.
fn end(
    report: TransferReport,
    documents: u64,
    mut output: impl Write,
) -> Result<TransferReport, ExportError> {
    let totals = ExportTotals { sessions: report.sessions.len() as u64, documents };
    write_line(&ExportLine::End(totals), &mut output)?;
    output.flush()?;
    Ok(report)
}

async fn write_session(session: &Session, output: &mut impl Write) -> Result<(), ExportError> {
    let mut reader = session.journal().read_from(&session.key, 1).await?;
    let summary = session.journal().summary(&session.key).await.map_err(Error::from)?;
    let summary = summary.ok_or_else(|| Error::NotFound(session.id().clone()))?;
    let (id, created, updated) = (summary.session, summary.created, summary.updated);
    let header = SessionHeader {
        format: FORMAT,
        id,
        commits: reader.head.number,
        created,
        updated,
        check: check_of_times(created, updated),
    };
    write_line(&ExportLine::Session(header), output)?;

    let mut state = State::default();
    while let Some(commit) = reader.next().await? {
        // Commits without a checksum precede all others, and can be validated only by replaying them.
        let is_whole = commit.is_checked || commit.apply_to(&mut state);
        let (true, Ok(data)) = (is_whole, String::from_utf8(commit.bytes)) else {
            return Err(reader.damage().await.into());
        };
        let (number, key) = (commit.revision.number, commit.revision.key);
        write_line(&ExportLine::Commit { key, check: check_of(number, key, &data), data }, output)?;
    }
    Ok(())
}

fn write_line(line: &ExportLine, output: &mut impl Write) -> io::Result<()> {
    output.write_all(JsonText::line(line)?.as_bytes())
}
