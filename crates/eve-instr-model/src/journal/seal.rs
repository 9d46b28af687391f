//! Checksums that tie stored JSON to its place in a journal.

use crate::{Digest, Hasher};

const DIGEST_DIGITS: usize = 32;

/// Which commit of a session something was stored with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    /// The commit's number.
    pub number: u64,
    /// The commit's key.
    pub key: [u8; 16],
}

impl Place {
    /// `tag`, a checksum of all the rest and of this place, and `content`.
    pub fn seal(self, tag: &[u8], content: &[u8]) -> Vec<u8> {
        [tag, self.checksum(tag, content).to_string().as_bytes(), content].concat()
    }

    /// The content that was sealed with `tag` at this place, if `sealed` is that, unchanged.
    pub fn unseal<'a>(self, tag: &[u8], sealed: &'a [u8]) -> Option<&'a [u8]> {
        self.content_after(tag, sealed.strip_prefix(tag)?)
    }

    /// The same, for what follows the tag.
    pub(super) fn content_after<'a>(self, tag: &[u8], rest: &'a [u8]) -> Option<&'a [u8]> {
        let (checksum, content) = rest.split_at_checked(DIGEST_DIGITS)?;
        (checksum == self.checksum(tag, content).to_string().as_bytes()).then_some(content)
    }

    fn checksum(self, tag: &[u8], content: &[u8]) -> Digest {
        let mut hasher = Hasher::default();
        hasher.field(tag).field(self.number.to_le_bytes()).field(self.key).field(content).finish()
    }
}
