//! Moving sessions between stores, as JSON Lines.
//!
//! A commit travels byte for byte with its key, so past calls, delivery ids and the bond to a
//! predecessor all hold where it arrives. All else is worked out again from its entries.

mod export;
mod import;

use eve_instr_model::{Digest, Hasher, SessionId, Timestamp};
use serde::{Deserialize, Serialize};

pub use self::{
    export::{ExportError, export},
    import::ImportError,
};

/// One line of an export. Exports can be joined end to end.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    /// Its commits follow.
    Session(Header),
    Commit {
        #[serde(with = "hex")]
        key: [u8; 16],
        check: Digest,
        /// As text, since the stored JSON can hold line breaks that must stay as they are.
        data: String,
    },
    /// Shows that the export was not cut short, and how many sessions it has.
    End { sessions: u64 },
}

#[derive(Serialize, Deserialize)]
struct Header {
    /// That of the release that wrote the export.
    format: u32,
    id: SessionId,
    commits: u64,
    created: Timestamp,
    updated: Timestamp,
}

/// Covers a commit on its way, since one of format 1 has no checksum of its own.
fn check_of(number: u64, key: [u8; 16], data: &str) -> Digest {
    Hasher::default().field(number.to_le_bytes()).field(key).field(data).finish()
}
