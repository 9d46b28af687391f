//! Documents: small values that outlast any one session, such as what an agent remembers of a caller.

use async_trait::async_trait;
use eve_instr_model::{Digest, TenantId, Timestamp};

use crate::{CommitKey, StoreError};

/// Reads a store's documents. They are written and deleted through
/// [`HistoryStore`](crate::HistoryStore), as all else is.
#[async_trait]
pub trait DocumentStore: Send + Sync {
    /// The document under `key`.
    async fn get(&self, key: &DocumentKey) -> Result<Option<Document>, StoreError>;

    /// A page of documents with their names, in a fixed order that is the store's own choice.
    async fn list(&self, query: &DocumentQuery) -> Result<Vec<(String, Document)>, StoreError>;
}

/// A document within its tenant.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DocumentKey {
    /// `None` is a tenant of its own, apart from every named one.
    pub tenant: Option<TenantId>,
    /// Any text, of any length.
    pub name: String,
}

/// One version of a document.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Document {
    /// Random for each write, and the same on every retry of it.
    pub version: CommitKey,
    /// The id of the one caller who wrote the document, if there is just one.
    pub owner: Option<String>,
    /// A digest of the id of each caller who has written the document. Format 2 recorded none.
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
    /// The last name of the page before. That document may be gone by now.
    pub after: Option<String>,
    /// The most documents that the page may hold.
    pub limit: usize,
}
