//! Reading the lines of an export, within limits.

use std::io::{BufRead, Read};

use eve_instr_model::journal::DecodeError;

use super::{ExportLine, ImportError};

/// The line limit: twice a store's largest commit, since JSON escaping can double a commit's size.
const LINE_BYTES: usize = 2 << 30;
/// How much of a line is read at a time.
const CHUNK_BYTES: usize = 64 << 10;

const CUT_SHORT: &str = "is cut short; export the sessions again";
const FOREIGN: &str = "is not a line that `export` writes; give an export, unchanged";

pub(super) struct ExportLineReader<Input> {
    input: Input,
    /// The number of the latest line, counted from 1.
    number: u64,
}

impl<Input: BufRead> ExportLineReader<Input> {
    pub(super) fn new(input: Input) -> Self {
        Self { input, number: 0 }
    }

    /// The next line that is not blank.
    pub(super) fn next(&mut self) -> Result<Option<ExportLine>, ImportError> {
        loop {
            let bytes = self.read_line()?;
            match bytes.trim_ascii() {
                _ if bytes.is_empty() => return Ok(None),
                [] => {}
                line @ [.., b'}'] => return self.parse(line).map(Some),
                // The line is invalid. Parse only its start to choose the error, to avoid a large copy.
                line => {
                    return self
                        .parse(&line[..line.len().min(CHUNK_BYTES)])
                        .and(Err(self.invalid(FOREIGN)));
                }
            }
        }
    }

    /// Reads a line, including its line break. Returns no bytes at the end of the input.
    fn read_line(&mut self) -> Result<Vec<u8>, ImportError> {
        self.number += 1;
        let mut bytes = Vec::new();
        loop {
            let read =
                self.input.by_ref().take(CHUNK_BYTES as u64).read_until(b'\n', &mut bytes)?;
            if read < CHUNK_BYTES || bytes.ends_with(b"\n") {
                return Ok(bytes);
            }
            // Check the first chunk, to reject a file that is not an export without reading the whole line.
            if bytes.len() == CHUNK_BYTES
                && serde_json::from_slice::<ExportLine>(&bytes).is_err_and(|error| !error.is_eof())
            {
                return Err(self.invalid(FOREIGN));
            }
            if bytes.len() >= LINE_BYTES {
                return Err(self.invalid("is over the limit of 2 GiB"));
            }
            bytes.try_reserve(CHUNK_BYTES).map_err(|_| {
                self.invalid("is too long for the memory that this process may use")
            })?;
        }
    }

    fn parse(&self, line: &[u8]) -> Result<ExportLine, ImportError> {
        serde_json::from_slice(line)
            .map_err(|error| self.invalid(if error.is_eof() { CUT_SHORT } else { FOREIGN }))
    }

    fn invalid(&self, problem: impl Into<String>) -> ImportError {
        ImportError::Invalid { line: self.number, problem: problem.into() }
    }

    pub(super) fn cut_short(&self) -> ImportError {
        self.invalid("is missing, so the export is cut short; export the sessions again")
    }

    pub(super) fn out_of_place(&self) -> ImportError {
        self.invalid("is out of place, so lines were lost or added; export the sessions again")
    }

    pub(super) fn unreadable(&self, why: &DecodeError) -> ImportError {
        match why {
            DecodeError::Damaged => self.invalid("was changed or moved; export the sessions again"),
            newer => self.invalid(format!("cannot be read, as {newer}")),
        }
    }
}
