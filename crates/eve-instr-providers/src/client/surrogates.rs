//! Joins a character that a server split between two events.
//!
//! JSON escapes a character such as an emoji as a UTF-16 surrogate pair, and neither half parses alone.

use std::{borrow::Cow, ops::Range};

const FIRST_HALF: Range<u16> = 0xd800..0xdc00;
const SECOND_HALF: Range<u16> = 0xdc00..0xe000;
const ESCAPE_BYTES: usize = 6;

#[derive(Default)]
pub(super) struct SurrogateJoiner {
    /// The high surrogate that ended an earlier string, held until its low surrogate arrives.
    held: Option<u16>,
}

impl SurrogateJoiner {
    /// `json` with only whole surrogate pairs. An unpaired half becomes U+FFFD.
    pub(super) fn join<'a>(&mut self, json: &'a str) -> Cow<'a, str> {
        if !json.contains("\\ud") && !json.contains("\\uD") {
            return json.into();
        }
        let (mut joined, mut rest) = (String::with_capacity(json.len()), json);
        while let Some(start) = rest.find('\\') {
            joined += &rest[..start];
            rest = &rest[start..];
            let after = rest.get(ESCAPE_BYTES..).unwrap_or_default();
            let kept = match half(rest) {
                Some(unit) if SECOND_HALF.contains(&unit) => {
                    joined += &match self.held.take() {
                        Some(first) => format!("\\u{first:x}\\u{unit:x}"),
                        None => char::REPLACEMENT_CHARACTER.into(),
                    };
                    0
                }
                Some(_) if half(after).is_some_and(|it| SECOND_HALF.contains(&it)) => {
                    2 * ESCAPE_BYTES
                }
                Some(unit) if after.starts_with('"') => {
                    self.held = Some(unit);
                    0
                }
                Some(_) => {
                    joined.push(char::REPLACEMENT_CHARACTER);
                    0
                }
                None => 1 + usize::from(rest.starts_with("\\\\")),
            };
            joined += &rest[..kept];
            rest = if kept == 0 { after } else { &rest[kept..] };
        }
        (joined + rest).into()
    }
}

/// The surrogate whose `\u` escape starts `text`, if there is one.
fn half(text: &str) -> Option<u16> {
    let unit = u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok()?;
    (FIRST_HALF.start..SECOND_HALF.end).contains(&unit).then_some(unit)
}
