//! Reading an export into a store.

use std::{
    io::{self, BufRead},
    sync::Arc,
};

use eve_instr_model::{
    SessionId, TenantId,
    journal::{DecodeError, FORMAT},
};
use eve_instr_store::{
    Append, Document, DocumentKey, ImportItem, ImportItems, Record, Revision, SessionKey,
    StoreError,
};
use parking_lot::Mutex;

use super::{
    DocumentBody, ExportLine, ExportTotals, ExportedDocument, SessionHeader, TransferReport,
    check_of, check_of_document, check_of_times, lines::ExportLineReader,
};
use crate::{
    Tenant,
    journal::{AppendBuilder, StoredCommit, claimed_namespace},
    rules::State,
};

/// How many bytes of a session are buffered before they are passed to the store.
const APPEND_BYTES: usize = 1 << 20;

/// Why an import failed. Nothing was imported, unless the store did not answer and the outcome is unknown.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ImportError {
    /// Reading the input failed.
    #[error("cannot read the export")]
    Read(#[from] io::Error),
    /// The input is not a whole, unchanged export.
    #[error("line {line} {problem}; nothing was imported")]
    Invalid {
        /// The line, counted from 1.
        line: u64,
        /// What is wrong there, and what to do.
        problem: String,
    },
    /// The id is taken, in the store or earlier in the input.
    #[error(
        "session `{0}` exists already, so nothing was imported; delete it, or import into another tenant"
    )]
    AlreadyExists(SessionId),
    /// The store has another version of the memory with this name.
    #[error(
        "the memory {0} exists already, so nothing was imported; delete it, or import into another tenant"
    )]
    DocumentExists(String),
    /// The export and the store each have a memory with this name, and the two belong to different agents.
    #[error(
        "the memory `{0}` belongs to another agent here than in the export, so nothing was imported; import into another tenant"
    )]
    MemoryClaimed(String),
    /// The store failed.
    #[error(transparent)]
    Store(StoreError),
}

impl Tenant {
    /// Adds the sessions of an [`export`](crate::export), and its memories, to this tenant,
    /// whichever tenant exported them. An import adds all or nothing, and overwrites nothing.
    ///
    /// `input` is read within one transaction, for which SQLite's other writers wait, so it should be
    /// a file and not a slow stream.
    pub async fn import(
        &self,
        input: impl BufRead + Send + 'static,
    ) -> Result<TransferReport, ImportError> {
        let report = Arc::default();
        let mut importer = Importer {
            lines: ExportLineReader::new(input),
            tenant: self.id.clone(),
            session: None,
            unended: Some(ExportTotals::default()),
            report: Arc::clone(&report),
        };
        let items = std::iter::from_fn(move || importer.next().map_err(Into::into).transpose());
        match self.shared.journal.import(ImportItems::new(items)).await {
            Ok(()) => Ok(std::mem::take(&mut *report.lock())),
            Err(StoreError::Conflict { session }) => Err(ImportError::AlreadyExists(session)),
            Err(StoreError::DocumentConflict(name)) => Err(match claimed_namespace(&name) {
                Some(namespace) => ImportError::MemoryClaimed(namespace),
                None => ImportError::DocumentExists(name),
            }),
            Err(StoreError::Failed(cause)) => Err(match cause.downcast() {
                Ok(ours) => *ours,
                Err(cause) => ImportError::Store(StoreError::Failed(cause)),
            }),
            Err(error) => Err(ImportError::Store(error)),
        }
    }
}

struct Importer<Input> {
    lines: ExportLineReader<Input>,
    tenant: Option<TenantId>,
    /// The session whose commits come next.
    session: Option<PartialSession>,
    /// The sessions and documents since the last end line. `None` right after an end line.
    unended: Option<ExportTotals>,
    report: Arc<Mutex<TransferReport>>,
}

/// A session of which some commits have been read.
struct PartialSession {
    header: SessionHeader,
    revision: Revision,
    state: State,
    needs_checkpoint: bool,
    is_damaged: bool,
}

impl<Input: BufRead> Importer<Input> {
    fn next(&mut self) -> Result<Option<ImportItem>, ImportError> {
        loop {
            if let Some(session) = self.session.take() {
                return Ok(Some(ImportItem::Commits(self.read_commits(session)?)));
            }
            match self.lines.next()? {
                None if self.unended.is_none() => return Ok(None),
                None => return Err(self.lines.cut_short()),
                Some(ExportLine::Session(header)) if header.format > FORMAT => {
                    return Err(self.lines.unreadable(&DecodeError::Newer(header.format)));
                }
                Some(ExportLine::Session(it))
                    if it.check != check_of_times(it.created, it.updated) =>
                {
                    return Err(self.lines.unreadable(&DecodeError::Damaged));
                }
                Some(ExportLine::Session(header)) if header.commits > 0 => {
                    self.unended.get_or_insert_default().sessions += 1;
                    self.report.lock().sessions.push(header.id.clone());
                    let (revision, state) = (Revision::NONE, State::default());
                    self.session = Some(PartialSession {
                        header,
                        revision,
                        state,
                        needs_checkpoint: false,
                        is_damaged: false,
                    });
                }
                Some(ExportLine::Document(stored)) => return self.document(stored).map(Some),
                Some(ExportLine::End(totals))
                    if totals == self.unended.take().unwrap_or_default() => {}
                Some(_) => return Err(self.lines.out_of_place()),
            }
        }
    }

    fn document(&mut self, stored: ExportedDocument) -> Result<ImportItem, ImportError> {
        let ExportedDocument { name, owner, writers, updated, version, content, check } = stored;
        let content = match content {
            DocumentBody::Text(text) => text.into_bytes(),
            DocumentBody::Bytes(bytes) => bytes,
        };
        let document = Document { version, owner, writers, updated, content };
        if check != check_of_document(&name, &document) {
            return Err(self.lines.unreadable(&DecodeError::Damaged));
        }
        self.unended.get_or_insert_default().documents += 1;
        self.report.lock().documents += u64::from(claimed_namespace(&name).is_none());
        Ok(ImportItem::Document(DocumentKey { tenant: self.tenant.clone(), name }, document))
    }

    /// Reads the session's next batch of commits, and puts it back in `self.session` if more remain.
    fn read_commits(&mut self, mut session: PartialSession) -> Result<Append, ImportError> {
        let SessionHeader { id, commits, created, updated, .. } = &session.header;
        let key = SessionKey { tenant: self.tenant.clone(), session: id.clone() };
        let (mut appending, mut bytes) = (AppendBuilder::new(&key, session.revision), 0);
        while session.revision.number < *commits && bytes < APPEND_BYTES {
            let (key, check, data) = match self.lines.next()? {
                Some(ExportLine::Commit { key, check, data }) => (key, check, data),
                Some(_) => return Err(self.lines.out_of_place()),
                None => return Err(self.lines.cut_short()),
            };
            let revision = Revision { number: session.revision.number + 1, key };
            let decoded = if check == check_of(revision.number, key, &data) {
                StoredCommit::decode(Record { revision, entries: data.into_bytes() })
            } else {
                Err(DecodeError::Damaged)
            };
            let decoded = decoded.map_err(|why| self.lines.unreadable(&why))?;
            session.is_damaged |= !decoded.apply_to(&mut session.state);
            let at = if revision.number == 1 { *created } else { *updated };
            (session.revision, bytes) = (revision, bytes + decoded.bytes.len());
            appending.add(revision.key, at, decoded.bytes, &decoded.entries);
        }
        // Only the last commit gets a checkpoint. A damaged session gets none, as it would hide the damage.
        let is_complete = session.revision.number == *commits;
        session.needs_checkpoint |= appending.needs_checkpoint;
        appending.needs_checkpoint = is_complete && session.needs_checkpoint && !session.is_damaged;
        if is_complete && session.is_damaged {
            self.report.lock().damaged.push(id.clone());
        }
        let append = appending.finish(&session.state);
        self.session = Some(session).filter(|_| !is_complete);
        Ok(append)
    }
}
