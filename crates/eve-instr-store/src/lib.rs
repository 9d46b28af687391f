#![doc = include_str!("../README.md")]

#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod columns;
#[cfg(feature = "conformance")]
pub mod conformance;
mod contract;
mod document;
mod error;
mod index;
mod lock;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod retry;
#[cfg(feature = "sqlite")]
mod sqlite;
mod write;

pub use async_trait::async_trait;
pub use contract::{Checkpoint, HistoryStore, Record, SessionKey, SessionSummary};
pub use document::{Document, DocumentKey, DocumentQuery, DocumentStore};
pub use error::StoreError;
pub use eve_instr_model::journal::{CommitKey, Revision};
pub use index::{
    IndexEntry, IndexQuery, IndexUpdate, ListedSession, ListedTenant, Tenants, TurnStatus,
};
pub use lock::{LocalLocks, SessionLock};
pub use memory::MemoryStore;
#[cfg(feature = "postgres")]
pub use postgres::PostgresStore;
#[doc(hidden)]
pub use retry::retry_unavailable;
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;
pub use write::{Append, Commit, Deletion, ImportItem, ImportItems, Write};
