//! Errors of SQLite and of its database file, with advice on each.

use std::{io, path::Path};

use rusqlite::{ErrorCode, ffi};

use super::file::FORMAT;
use crate::StoreError;

/// A SQLite failure. Each message completes a sentence that starts "the session store at PATH".
#[derive(Debug, thiserror::Error)]
pub(super) enum SqliteError {
    #[error("is kept busy by another program; close that, or try again")]
    Busy,
    #[error(
        "has made the deletion, but another program is reading it, so its log may still hold a \
        copy; that goes with the next deletion, or when the last program closes the store"
    )]
    LogInUse,
    #[error("cannot grow, as its disk or quota is full; free some space and try again")]
    Full,
    #[error("was refused a write ({0}); check that its disk has space and is sound")]
    WriteRefused(rusqlite::Error),
    #[error("could not be read or synced ({0}); check its disk")]
    Unconfirmed(rusqlite::Error),
    #[error("is read-only; make the file and its folder writable, or use a copy that is")]
    ReadOnly,
    #[error("cannot be opened ({0}); check the path, and that you may write to it and its folder")]
    Unreachable(io::Error),
    #[error("is not a file; give the path of one, such as `sessions.db` in a folder")]
    NotAFile,
    #[error("is truncated or damaged; restore it from a backup, or move it away to start afresh")]
    Damaged,
    #[error("is not an eve-instr store, and was left untouched; choose another path")]
    Foreign,
    #[error("has format {0}, and this version reads format {FORMAT}; upgrade eve-instr to open it")]
    Newer(i32),
    #[error("takes at most 1 GB in one commit; store less at a time")]
    TooLarge,
    #[error("failed: {0}")]
    Other(rusqlite::Error),
}

impl SqliteError {
    /// Whether the error is transient: a retry may succeed, and a write may already have been applied.
    pub(super) fn is_transient(&self) -> bool {
        matches!(self, Self::Busy | Self::Unconfirmed(_))
    }

    pub(super) fn at(&self, path: &Path) -> StoreError {
        let kind = match self {
            Self::LogInUse => StoreError::NotErased,
            _ if self.is_transient() => StoreError::Unavailable,
            _ => StoreError::Failed,
        };
        kind(format!("the session store at `{}` {self}", path.display()).into())
    }
}

impl From<rusqlite::Error> for SqliteError {
    fn from(error: rusqlite::Error) -> Self {
        let Some(&ffi::Error { code, extended_code }) = error.sqlite_error() else {
            // Errors that SQLite did not raise come from decoding a row that this store cannot have written.
            return Self::Damaged;
        };
        match (code, i32::from(extended_code)) {
            (ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed, _) => Self::Busy,
            (ErrorCode::DiskFull, _) | (_, ffi::SQLITE_IOERR_SHMSIZE) => Self::Full,
            (_, ffi::SQLITE_IOERR_WRITE) => Self::WriteRefused(error),
            (ErrorCode::SystemIoFailure, _) => Self::Unconfirmed(error),
            (ErrorCode::ReadOnly, _) => Self::ReadOnly,
            (ErrorCode::CannotOpen, _) => Self::Unreachable(io::Error::other(error)),
            (ErrorCode::DatabaseCorrupt, _) => Self::Damaged,
            (ErrorCode::NotADatabase, _) => Self::Foreign,
            (ErrorCode::TooBig, _) => Self::TooLarge,
            _ => Self::Other(error),
        }
    }
}

impl From<io::Error> for SqliteError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::Full,
            io::ErrorKind::ReadOnlyFilesystem => Self::ReadOnly,
            _ => Self::Unreachable(error),
        }
    }
}
