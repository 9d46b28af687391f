//! Store errors, classified by what the caller should do next.

use std::time::Duration;

use eve_instr_model::{BoxError, SessionId};

/// Why a store did not do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The session is not at the expected revision, so nothing was written. Reload it and decide again.
    #[error("session `{session}` was changed or deleted by another writer; send again")]
    Conflict {
        /// The session's id.
        session: SessionId,
    },
    /// Another turn held the session's lock until the timeout.
    #[error("session `{session}` was still busy with another turn after {waited:?}; try later")]
    Busy {
        /// The session's id.
        session: SessionId,
        /// How long the caller waited.
        waited: Duration,
    },
    /// The store could not be reached, and a write may or may not have been applied. Retry the same call.
    #[error("the store did not answer")]
    Unavailable(#[source] BoxError),
    /// The deletion is done, but a file may still hold a copy. The cause says until when.
    #[error(transparent)]
    NotErased(BoxError),
    /// The document with this name is not at the expected version. Nothing was written.
    #[error("the store has another version of the document `{0}`")]
    DocumentConflict(String),
    /// The store lacks this optional part of [`HistoryStore`](crate::HistoryStore).
    #[error("this store does not implement `HistoryStore::{0}`; add it, or use a built-in store")]
    Unsupported(&'static str),
    /// A permanent failure: nothing was written, and retrying will not help. The cause says what to do.
    #[error(transparent)]
    Failed(BoxError),
}
