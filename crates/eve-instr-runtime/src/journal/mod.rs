//! The one place that reads and writes a store. It retries, pages, checks checksums, and keeps
//! checkpoints and the index.

mod appending;
mod built_text;
mod claims;
mod commit;
mod documents;
mod index;
pub(crate) mod lineage;
mod log;
mod queue;
mod reader;
mod store;
mod watch;

pub(crate) use appending::AppendBuilder;
pub(crate) use claims::claimed_namespace;
pub(crate) use commit::StoredCommit;
pub(crate) use documents::{DocumentPages, memory_key, unknown_writers, writers_of};
pub(crate) use index::{IndexBuilder, IndexKey, turn_status};
pub(crate) use log::SessionLog;
pub(crate) use queue::{HeldLock, QueueTicket, SessionQueues, release_lock};
pub(crate) use reader::{CommitReader, SalvagedCommits};
pub(crate) use store::Journal;
pub(crate) use watch::SessionWatch;
