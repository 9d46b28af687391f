//! Reads and decodes a file as text.

use std::{
    io::{self, ErrorKind},
    path::Path,
};

use encoding_rs::UTF_8;

use crate::{Diagnostic, inputs::open_regular, read_at_most};

/// Why a file cannot be read, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[error("{cause}; {fix}")]
#[non_exhaustive]
pub struct ReadError {
    /// What went wrong. Its kind is `InvalidData` if the file is not text.
    pub cause: io::Error,
    /// What the file's author can do.
    pub fix: &'static str,
}

impl From<io::Error> for ReadError {
    fn from(cause: io::Error) -> Self {
        let fix = match cause.kind() {
            ErrorKind::FileTooLarge => "shorten it or split it",
            ErrorKind::InvalidData => "save it as UTF-8",
            ErrorKind::PermissionDenied => "check its permissions",
            _ => "repair it or remove it",
        };
        Self { cause, fix }
    }
}

impl ReadError {
    pub(crate) fn in_file(self, file: String) -> Diagnostic {
        Diagnostic::new(file, format!("cannot be read: {}", self.cause)).fix(self.fix)
    }
}

/// Reads a regular file of at most `limit` bytes, and decodes it with [`decode_text`].
pub fn read_text(path: &Path, limit: u64) -> Result<String, ReadError> {
    decode_text(&read_at_most(open_regular(path)?, limit)?)
}

/// Decodes a file as the loader decodes an agent's files: UTF-8, or UTF-16 with a byte order mark,
/// with `\n` for line ends. A NUL is an error, since it means binary data, UTF-32, or UTF-16 with
/// no mark.
pub fn decode_text(bytes: &[u8]) -> Result<String, ReadError> {
    decode_unless(bytes, |text| text.contains('\0'))
}

fn decode_unless(bytes: &[u8], has_nul: fn(&str) -> bool) -> Result<String, ReadError> {
    let (text, _, is_malformed) = UTF_8.decode(bytes);
    if is_malformed || has_nul(&text) {
        let why = "it has a NUL, or is neither UTF-8 nor UTF-16 with a byte order mark";
        return Err(io::Error::new(ErrorKind::InvalidData, why).into());
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Like [`decode_text`], but allows NULs, which a string literal may hold. Code starts with ASCII, so UTF-32
/// and unmarked UTF-16 are still caught by a NUL in the first two bytes.
#[cfg(feature = "typescript")]
pub(crate) fn decode_code(bytes: &[u8]) -> Result<String, ReadError> {
    decode_unless(bytes, |code| code.bytes().take(2).any(|byte| byte == 0))
}
