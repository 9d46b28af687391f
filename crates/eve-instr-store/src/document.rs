//! Documents: small values that outlast any one session, such as what an agent remembers of a caller.

use async_trait::async_trait;
use eve_instr_model::{Digest, TenantId, Timestamp};

use crate::{CommitKey, StoreError};

/// Reads a store's documents. Writes and deletions go through [`HistoryStore`](crate::HistoryStore).
#[async_trait]
pub trait DocumentStore: Send + Sync {
    /// The document under `key`.
    async fn get(&self, key: &DocumentKey) -> Result<Option<Document>, StoreError>;

    /// A page of documents with their names. The store picks a stable order.
    async fn list(&self, query: &DocumentQuery) -> Result<Vec<(String, Document)>, StoreError>;
}

/// A document within its tenant.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DocumentKey {
    /// The document's tenant. `None` is a namespace of its own, separate from every named tenant.
    pub tenant: Option<TenantId>,
    /// The document's name, which may be any text of any length.
    pub name: String,
}

/// One version of a document.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Document {
    /// Identifies this version. It is random for each write, and unchanged when the write is retried.
    pub version: CommitKey,
    /// The id of the caller whom the document belongs to, and whose erasure removes it. For a memory in store
    /// format 2, its only writer.
    pub owner: Option<String>,
    /// A digest of the id of each caller who has written the document. Store format 2 recorded none.
    pub writers: Vec<Digest>,
    /// When this version was written.
    pub updated: Timestamp,
    /// The document's bytes.
    pub content: Vec<u8>,
}

/// Asks for a page of one tenant's documents.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DocumentQuery {
    /// The tenant whose documents are listed.
    pub tenant: Option<TenantId>,
    /// The paging cursor: the last name on the previous page. That document need not still exist.
    pub after: Option<String>,
    /// The most documents that the page may hold.
    pub limit: usize,
}
