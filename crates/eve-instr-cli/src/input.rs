//! Text from standard input, as a shell on any system would pipe it.

use std::io::{self, BufRead};

use anyhow::{Result, bail};
use encoding_rs::{Decoder, DecoderResult, UTF_8};
use eve_instr_model::limits::INPUT_BYTES;

/// Reads UTF-8, or UTF-16 with a byte order mark, and gives `\n` for each line end.
pub(crate) struct PipedText {
    decoder: Decoder,
    decoded: String,
    at_end: bool,
    /// Whether bytes that are no text follow what is decoded.
    is_malformed: bool,
}

impl PipedText {
    pub(crate) fn new() -> Self {
        Self {
            decoder: UTF_8.new_decoder(),
            decoded: String::new(),
            at_end: false,
            is_malformed: false,
        }
    }

    /// `argument` itself, or all of standard input if it is `-`.
    pub(crate) fn or_argument(argument: String) -> Result<String> {
        if argument != "-" {
            return Ok(argument);
        }
        let mut input = Self::new();
        while !input.at_end {
            input.read_more()?;
        }
        Ok(input.decoded.replace("\r\n", "\n").trim_end_matches('\n').into())
    }

    pub(crate) fn next_line(&mut self) -> Result<Option<String>> {
        let mut searched = 0;
        let end = loop {
            match self.decoded[searched..].find('\n') {
                Some(offset) => break searched + offset + 1,
                None if self.at_end && self.decoded.is_empty() => return Ok(None),
                None if self.at_end => break self.decoded.len(),
                None => searched = self.decoded.len(),
            }
            self.read_more()?;
        };
        let rest = self.decoded.split_off(end);
        let line = std::mem::replace(&mut self.decoded, rest);
        Ok(Some(line.trim_end_matches(['\r', '\n']).into()))
    }

    fn read_more(&mut self) -> Result<()> {
        if self.decoded.len() > INPUT_BYTES {
            bail!("the input is over the limit of {INPUT_BYTES} bytes; send less at a time");
        }
        if self.is_malformed {
            bail!(
                "standard input is not UTF-8, nor UTF-16 with a byte order mark; save it as UTF-8"
            );
        }
        let mut stdin = io::stdin().lock();
        let bytes = stdin.fill_buf()?;
        self.at_end = bytes.is_empty();
        // No encoding takes more than three bytes of UTF-8 for one of its own.
        self.decoded.reserve(3 * bytes.len() + 8);
        let (result, read) = self.decoder.decode_to_string_without_replacement(
            bytes,
            &mut self.decoded,
            self.at_end,
        );
        stdin.consume(read);
        self.is_malformed = matches!(result, DecoderResult::Malformed(..));
        self.at_end &= !self.is_malformed;
        Ok(())
    }
}
