//! The bytes of one commit: `{"format":3,"check":"…","at":…,"entries":[…]}`.

use serde::Deserialize;

use super::{Entry, Revision};
use crate::Timestamp;

/// The version of the format that this release writes.
pub const FORMAT: u32 = 3;

const OPENING: &[u8] = br#"{"format":3,"check":""#;
/// The prefix of each format that has a checksum. Format 3 only adds entries and fields to format 2.
const OPENINGS: [&[u8]; 2] = [OPENING, br#"{"format":2,"check":""#];

/// Why stored entries cannot be read.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// A later release wrote the commit.
    #[error("it has format {0}, and this release reads up to {FORMAT}; upgrade eve-instr")]
    Newer(u32),
    /// The bytes are not what was written.
    #[error("it is damaged")]
    Damaged,
}

/// The entries of one commit.
#[derive(Debug, PartialEq)]
pub struct DecodedCommit {
    /// The entries.
    pub entries: Vec<Entry>,
    /// Whether the entries were verified by a checksum. Format 1 has no checksum.
    pub is_checked: bool,
    /// The time of the entries. Format 1 does not store it.
    pub at: Option<Timestamp>,
}

/// Serializes the entries of the commit `id`, with their time if it is known.
pub fn encode(entries: &[Entry], at: Option<Timestamp>, id: Revision) -> Vec<u8> {
    let time = at.map(|at| format!(r#""at":{},"#, at.0)).unwrap_or_default();
    let mut content = format!(r#"",{time}"entries":"#).into_bytes();
    serde_json::to_writer(&mut content, entries).expect("entries always serialize");
    content.push(b'}');
    id.seal(OPENING, &content)
}

/// Verifies and deserializes the entries of the commit `id`.
pub fn decode(bytes: &[u8], id: Revision) -> Result<DecodedCommit, DecodeError> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct FirstFormat {
        format: u32,
        entries: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct AnyFormat {
        format: u32,
    }
    #[derive(Deserialize)]
    struct SealedCommit {
        at: Option<Timestamp>,
        entries: Vec<Entry>,
    }

    if OPENINGS.iter().any(|opening| id.unseal(opening, bytes).is_some()) {
        let SealedCommit { at, entries } =
            serde_json::from_slice(bytes).map_err(|_| DecodeError::Damaged)?;
        return Ok(DecodedCommit { entries, is_checked: true, at });
    }
    if let Ok(FirstFormat { format: 1, entries }) = serde_json::from_slice(bytes) {
        return Ok(DecodedCommit { entries, is_checked: false, at: None });
    }
    // If the checksum matches with a known prefix put back, the format number is corrupt, not newer.
    let is_ours = OPENINGS.iter().any(|opening| {
        bytes.get(opening.len()..).and_then(|rest| id.content_after(opening, rest)).is_some()
    });
    match serde_json::from_slice(bytes) {
        Ok(AnyFormat { format }) if format > FORMAT && !is_ours => Err(DecodeError::Newer(format)),
        _ => Err(DecodeError::Damaged),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::journal::CommitKey;

    const ID: Revision = Revision { number: 3, key: CommitKey([7; 16]) };

    #[test]
    fn any_changed_bit_and_any_other_id_is_damage() {
        let entries = vec![Entry::CallFailed("down".into())];
        let at = Some(Timestamp(5));
        let bytes = encode(&entries, at, ID);
        assert!(serde_json::from_slice::<serde_json::Value>(&bytes).is_ok());
        assert_eq!(decode(&bytes, ID), Ok(DecodedCommit { entries, is_checked: true, at }));
        for bit in 0..8 * bytes.len() {
            let mut changed = bytes.clone();
            changed[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(decode(&changed, ID), Err(DecodeError::Damaged), "bit {bit}");
        }
        for id in [Revision { number: 4, ..ID }, Revision { key: CommitKey([8; 16]), ..ID }] {
            assert_eq!(decode(&bytes, id), Err(DecodeError::Damaged));
        }
    }

    #[test]
    fn stored_usage_is_made_consistent() {
        let wasted = |input| {
            vec![Entry::Wasted(crate::Usage {
                input,
                output: 1,
                cache_read: Some(5000),
                cache_write: None,
            })]
        };
        assert_eq!(decode(&encode(&wasted(10), None, ID), ID).unwrap().entries, wasted(5000));
    }

    #[test]
    fn a_newer_format_is_named_whatever_its_shape() {
        assert_eq!(decode(br#"{"format":4,"facts":{}}"#, ID), Err(DecodeError::Newer(4)));
    }
}
