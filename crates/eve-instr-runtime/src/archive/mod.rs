//! Finding, reading, moving and removing stored sessions and memories, without running an agent.

mod catalog;
mod charges;
mod memories;
mod recorded;
mod transcript;
mod transfer;

pub use catalog::{Cursor, FoundSession, Prune, Pruned, SessionPage, SessionQuery};
pub use charges::{Charge, ChargeCursor};
pub use memories::StoredMemory;
pub use transcript::{TranscriptCursor, TranscriptEvent, TranscriptItem, TranscriptPage};
pub use transfer::{ExportError, ImportError, TransferReport, export};
