//! Reads standard input as text, in the encodings and line endings that shells on any system produce.

use std::{
    io::{self, BufRead},
    thread,
};

use anyhow::Result;
use encoding_rs::{Decoder, DecoderResult, UTF_8};
use eve_instr_model::{is_blank, limits::INPUT_BYTES};
use tokio::sync::mpsc;

/// A failure to read text from standard input. Except after `Unreadable`, the next line can still be read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum InputError {
    #[error("the input is over the limit of {INPUT_BYTES} bytes; send less at a time")]
    TooLong,
    #[error("standard input is not UTF-8, nor UTF-16 with a byte order mark; save it as UTF-8")]
    NotText,
    #[error("cannot read standard input")]
    Unreadable(#[from] io::Error),
}

/// A line of standard input that is not blank.
pub(crate) struct InputLine {
    /// Counted from 1.
    pub(crate) number: u64,
    pub(crate) text: Result<String, InputError>,
}

/// The lines of standard input. A thread reads them, and stays at most two lines ahead.
pub(crate) fn lines() -> mpsc::Receiver<InputLine> {
    let (sender, receiver) = mpsc::channel(1);
    thread::spawn(move || {
        let mut input = DecodingReader::new(io::stdin().lock());
        for (number, text) in (1..).zip(std::iter::from_fn(|| input.next_line().transpose())) {
            let is_skipped = text.as_deref().is_ok_and(is_blank);
            if !is_skipped && sender.blocking_send(InputLine { number, text }).is_err() {
                break;
            }
        }
    });
    receiver
}

/// Returns `argument`, or all of standard input if `argument` is `-`. This is not the loader's
/// `decode_text`, since a message may hold a NUL or a lone `\r`.
pub(crate) fn or_argument(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let mut input = DecodingReader::new(io::stdin().lock());
    while !input.at_end {
        input.read_more()?;
    }
    Ok(checked(input.decoded.replace("\r\n", "\n").trim_end_matches('\n'))?)
}

/// Refuses UTF-16 with no byte order mark, in which ASCII is valid UTF-8 with a NUL in every two bytes.
fn checked(text: &str) -> Result<String, InputError> {
    match text.as_bytes() {
        [0, ..] | [_, 0, ..] => Err(InputError::NotText),
        _ => Ok(text.into()),
    }
}

/// Decodes UTF-8, or UTF-16 with a byte order mark.
struct DecodingReader<Source> {
    source: Source,
    decoder: Decoder,
    decoded: String,
    at_end: bool,
    /// Whether invalid bytes follow the decoded text.
    is_malformed: bool,
    /// Whether the current line has been refused, so that the rest of that line is to be dropped.
    is_in_refused_line: bool,
}

impl<Source: BufRead> DecodingReader<Source> {
    fn new(source: Source) -> Self {
        Self {
            source,
            decoder: UTF_8.new_decoder(),
            decoded: String::new(),
            at_end: false,
            is_malformed: false,
            is_in_refused_line: false,
        }
    }

    /// Reads the next line. An invalid or overlong line fails at once, since its end may never arrive.
    fn next_line(&mut self) -> Result<Option<String>, InputError> {
        self.skip_refused_line()?;
        let mut searched = 0;
        let end = loop {
            match self.decoded[searched..].find('\n') {
                Some(offset) => break searched + offset + 1,
                None if self.at_end && self.decoded.is_empty() => return Ok(None),
                None if self.at_end => break self.decoded.len(),
                None => searched = self.decoded.len(),
            }
            self.read_more().inspect_err(|_| self.is_in_refused_line = true)?;
        };
        let rest = self.decoded.split_off(end);
        let line = std::mem::replace(&mut self.decoded, rest);
        checked(line.trim_end_matches(['\r', '\n'])).map(Some)
    }

    fn skip_refused_line(&mut self) -> Result<(), InputError> {
        while self.is_in_refused_line {
            let end = self.decoded.find('\n').map(|newline| newline + 1);
            self.decoded = self.decoded.split_off(end.unwrap_or(self.decoded.len()));
            self.is_in_refused_line = end.is_none() && !self.at_end;
            if self.is_in_refused_line {
                self.is_malformed = false;
                self.read_more()?;
            }
        }
        Ok(())
    }

    fn read_more(&mut self) -> Result<(), InputError> {
        if self.decoded.len() > INPUT_BYTES {
            return Err(InputError::TooLong);
        }
        if self.is_malformed {
            return Err(InputError::NotText);
        }
        let bytes = self.source.fill_buf()?;
        self.at_end = bytes.is_empty();
        // One input byte decodes to at most three bytes of UTF-8.
        self.decoded.reserve(3 * bytes.len() + 8);
        let (result, read) = self.decoder.decode_to_string_without_replacement(
            bytes,
            &mut self.decoded,
            self.at_end,
        );
        self.source.consume(read);
        self.is_malformed = matches!(result, DecoderResult::Malformed(..));
        self.at_end &= !self.is_malformed;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_line_costs_only_itself_however_the_bytes_arrive() {
        let utf8 = b"one\nb\xe9\n\xffx\xff\r\ntwo\r\n\xe2\x80".to_vec();
        let units = "\u{feff}one\nb?\n?x?\r\ntwo\r\n?".encode_utf16();
        let lone_surrogate = |unit| if unit == u16::from(b'?') { 0xd800 } else { unit };
        let utf16 = units.map(lone_surrogate).flat_map(u16::to_le_bytes).collect();
        for bytes in [utf8, utf16] {
            for size in 1..=bytes.len() {
                let mut input = DecodingReader::new(io::BufReader::with_capacity(size, &bytes[..]));
                let lines = std::iter::from_fn(|| input.next_line().transpose());
                let lines: Vec<_> = lines.map(|line| line.unwrap_or("bad".into())).collect();
                assert_eq!(lines, ["one", "bad", "bad", "two", "bad"], "in pieces of {size}");
            }
        }
    }
}
