//! Reading and writing a session's journal in its store.

mod appending;
mod built_text;
mod documents;
pub(crate) mod lineage;
mod log;
mod outage;
mod queue;
mod reader;

pub(crate) use appending::{Appending, write};
pub(crate) use documents::{StoredDocuments, memory_key};
pub(crate) use log::{LiveSessions, Log};
pub(crate) use outage::retrying;
pub(crate) use queue::{Held, Queues, Ticket};
pub(crate) use reader::{CommitEnd, Reader, Salvage, StoredCommit, place_of};
