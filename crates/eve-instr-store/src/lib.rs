#![doc = include_str!("../README.md")]

mod catalog;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod columns;
#[cfg(feature = "conformance")]
pub mod conformance;
mod contract;
mod document;
mod error;
mod lock;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;

pub use async_trait::async_trait;
pub use catalog::{
    Addition, Additions, Append, Catalog, CatalogQuery, Filing, Heading, Listed, ListedTenant,
    SharingCommit, Standing, Tenants,
};
pub use contract::{
    Checkpoint, Commit, CommitKey, HistoryStore, Record, Revision, SessionKey, SessionSummary,
};
pub use document::{Document, DocumentKey, DocumentQuery};
pub use error::StoreError;
pub use lock::SessionLock;
pub use memory::MemoryStore;
#[cfg(feature = "postgres")]
pub use postgres::PostgresStore;
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;
