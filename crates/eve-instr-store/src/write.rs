//! The arguments of a store's `append` and `delete`.

use std::{fmt, ops::Range, sync::Arc};

use eve_instr_model::{BoxError, DeliveryId, Timestamp};

use crate::{
    CommitKey, Document, DocumentKey, IndexUpdate, ListedSession, Revision, SessionKey, StoreError,
};

/// One atomic write, as [`HistoryStore::append`](crate::HistoryStore::append) takes it.
#[derive(Debug)]
pub enum Write {
    /// Adds commits to a session that is at the expected revision.
    ///
    /// If these commits are already stored, as on a retry, the write succeeds and changes nothing.
    /// Any other mismatch is [`StoreError::Conflict`].
    Commits(Arc<Append>),
    /// Indexes each session that is still at its listed revision. No session's position changes.
    Index(Vec<(ListedSession, IndexUpdate)>),
    /// Stores a document over the expected version.
    ///
    /// A version always has the same content, so a write succeeds if its version is stored, as on a retry.
    /// Any other mismatch is [`StoreError::DocumentConflict`].
    Document {
        /// The key under which the document is stored.
        key: DocumentKey,
        /// The version to replace, or `None` if there must be no document yet.
        expected: Option<CommitKey>,
        /// The new version.
        document: Document,
    },
    /// Adds many sessions and documents. An import is not safe to repeat: commits that are already
    /// stored are a [`StoreError::Conflict`].
    Import(ImportItems),
}

impl Write {
    /// Applies a callback to each append and each document of this write, including those in an import. The
    /// callbacks see all the content that a wrapper needs to encrypt or audit.
    #[must_use]
    pub fn map(
        mut self,
        on_append: impl Fn(&mut Append) + Send + 'static,
        on_document: impl Fn(&DocumentKey, &mut Document) + Send + 'static,
    ) -> Self {
        match &mut self {
            Self::Commits(append) => on_append(Arc::make_mut(append)),
            Self::Index(_) => {}
            Self::Document { key, document, .. } => on_document(key, document),
            Self::Import(items) => {
                let unmapped = std::mem::replace(items, ImportItems::new([]));
                *items = ImportItems::new(unmapped.map(move |mut item| {
                    match &mut item {
                        Ok(ImportItem::Commits(append)) => on_append(append),
                        Ok(ImportItem::Document(key, document)) => on_document(key, document),
                        Err(_) => {}
                    }
                    item
                }));
            }
        }
        self
    }
}

impl From<Append> for Write {
    fn from(append: Append) -> Self {
        Self::Commits(append.into())
    }
}

/// One or more commits for one session.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Append {
    /// The session to append to.
    pub session: SessionKey,
    /// The revision that the session must be at.
    pub expected: Revision,
    /// The commits, in order. There is at least one.
    pub commits: Vec<Commit>,
    /// The commits' change to the index. `None` makes the session unindexed, until a [`Write::Index`].
    pub index: Option<IndexUpdate>,
}

impl Append {
    /// An append of one commit, which leaves its session unindexed.
    pub fn new(session: &SessionKey, expected: Revision, commit: Commit) -> Self {
        Self { session: session.clone(), expected, commits: vec![commit], index: None }
    }

    /// Each commit, with the session's revision after that commit.
    pub fn numbered(&self) -> impl Iterator<Item = (Revision, &Commit)> {
        self.commits.iter().zip(1..).map(|(commit, step)| {
            let number = self.expected.number.saturating_add(step);
            (Revision { number, key: commit.key }, commit)
        })
    }

    /// The session's revision after the last commit.
    pub fn revision(&self) -> Revision {
        self.numbered().last().map_or(self.expected, |(revision, _)| revision)
    }

    /// The times of the first and the last commit.
    pub(crate) fn times(&self) -> Result<(Timestamp, Timestamp), StoreError> {
        match (self.commits.first(), self.commits.last()) {
            (Some(first), Some(last)) => Ok((first.at, last.at)),
            _ => Err(StoreError::Failed("an append needs at least one commit".into())),
        }
    }

    pub(crate) fn conflict(&self) -> StoreError {
        StoreError::Conflict { session: self.session.session.clone() }
    }
}

/// One step of a session's journal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit {
    /// An idempotency key, which identifies the commit when a write is retried after a lost response.
    pub key: CommitKey,
    /// When the commit was made.
    pub at: Timestamp,
    /// The encoded journal entries.
    pub entries: Vec<u8>,
    /// The ids that [`find_delivery`](crate::HistoryStore::find_delivery) maps to this commit from now on.
    pub deliveries: Vec<DeliveryId>,
    /// The session's state after this commit. It replaces any earlier checkpoint.
    pub checkpoint: Option<Vec<u8>>,
    /// The sorted, non-overlapping ranges of `entries` that other sessions are likely to contain too. A store
    /// may deduplicate the text in these ranges, but reads always return the complete bytes.
    pub shared_in_entries: Vec<Range<usize>>,
    /// Like `shared_in_entries`, for `checkpoint`.
    pub shared_in_checkpoint: Vec<Range<usize>>,
}

impl Commit {
    /// A commit with a random key, that holds only `entries`.
    pub fn new(at: Timestamp, entries: impl Into<Vec<u8>>) -> Self {
        Self {
            key: CommitKey::random(),
            at,
            entries: entries.into(),
            deliveries: Vec::new(),
            checkpoint: None,
            shared_in_entries: Vec::new(),
            shared_in_checkpoint: Vec::new(),
        }
    }
}

/// One part of an import.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ImportItem {
    /// Commits of a session.
    Commits(Append),
    /// A document, which must be new or already stored in the same version.
    Document(DocumentKey, Document),
}

/// An iterator over the items of an import. `next` may block, for example to read a file. An `Err` item
/// aborts the import, and is returned as [`StoreError::Failed`].
pub struct ImportItems(Box<dyn Iterator<Item = Result<ImportItem, BoxError>> + Send>);

impl ImportItems {
    /// Wraps `items`, which is consumed lazily.
    pub fn new(
        items: impl IntoIterator<Item = Result<ImportItem, BoxError>, IntoIter: Send + 'static>,
    ) -> Self {
        Self(Box::new(items.into_iter()))
    }
}

impl Iterator for ImportItems {
    type Item = Result<ImportItem, BoxError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next()
    }
}

impl fmt::Debug for ImportItems {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ImportItems").finish_non_exhaustive()
    }
}

/// Something that [`HistoryStore::delete`](crate::HistoryStore::delete) removes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Deletion {
    /// All that is stored of a session, if the session is still at this revision.
    Session(SessionKey, Revision),
    /// A document.
    Document(DocumentKey),
}
