//! Moving sessions and documents between stores, as JSON Lines.
//!
//! A commit is copied byte for byte with its key, so past calls, delivery ids and the link to a predecessor
//! stay valid in the new store. Everything else is recomputed from the commit's entries.

mod export;
mod import;
mod lines;

use eve_instr_model::{Digest, Hasher, SessionId, Timestamp};
use eve_instr_store::{CommitKey, Document};
use serde::{Deserialize, Serialize};

pub use self::{
    export::{ExportError, export},
    import::ImportError,
};

/// One line of an export. Exports can be concatenated.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ExportLine {
    /// A session's header, which its commits follow.
    Session(SessionHeader),
    Commit {
        key: CommitKey,
        check: Digest,
        /// The commit as a JSON string, since the stored JSON can hold line breaks that must be preserved.
        data: String,
    },
    Document(ExportedDocument),
    /// The last line, whose totals show that the export is complete.
    End(ExportTotals),
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct ExportTotals {
    sessions: u64,
    documents: u64,
}

#[derive(Serialize, Deserialize)]
struct ExportedDocument {
    name: String,
    owner: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    writers: Vec<Digest>,
    updated: Timestamp,
    version: CommitKey,
    content: DocumentBody,
    check: Digest,
}

/// A document's content. Memories are text, but a program may also store binary documents.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum DocumentBody {
    Text(String),
    Bytes(Vec<u8>),
}

fn check_of_document(name: &str, document: &Document) -> Digest {
    let owner = document.owner.as_deref().unwrap_or_default();
    let mut check = Hasher::default();
    check.field(name).field(owner).field(document.updated.0.to_le_bytes()).field(&document.content);
    for writer in &document.writers {
        check.field(writer);
    }
    check.finish()
}

/// What was exported or imported.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TransferReport {
    /// The sessions, in the export's order.
    pub sessions: Vec<SessionId>,
    /// The number of documents, memories included.
    pub documents: u64,
    /// Whether an export of chosen sessions left out documents that their tenant has.
    pub leaves_documents: bool,
    /// The damaged sessions. [`export_all`](crate::Tenant::export_all) skips them; an import adds them as is.
    pub damaged: Vec<SessionId>,
}

#[derive(Serialize, Deserialize)]
struct SessionHeader {
    /// The journal format of the release that wrote the export.
    format: u32,
    id: SessionId,
    commits: u64,
    created: Timestamp,
    updated: Timestamp,
    check: Digest,
}

/// The checksum of a header. It leaves out the session's id, so that the id can be edited.
fn check_of_times(created: Timestamp, updated: Timestamp) -> Digest {
    Hasher::default().field(created.0.to_le_bytes()).field(updated.0.to_le_bytes()).finish()
}

/// The checksum of a commit's line. A commit of format 1 has none of its own.
fn check_of(number: u64, key: CommitKey, data: &str) -> Digest {
    Hasher::default().field(number.to_le_bytes()).field(key.0).field(data).finish()
}
