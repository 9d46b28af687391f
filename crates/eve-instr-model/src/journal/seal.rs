//! Checksums that tie stored JSON to the commit that it was stored with.

use crate::{Digest, Hasher};

const DIGEST_DIGITS: usize = 32;

/// Identifies one commit of a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CommitId {
    /// The commit's number.
    pub number: u64,
    /// The commit's key.
    pub key: [u8; 16],
}

impl CommitId {
    /// Joins `tag`, a checksum and `content`. The checksum covers the tag, the content and this id.
    pub fn seal(self, tag: &[u8], content: &[u8]) -> Vec<u8> {
        [tag, self.checksum(tag, content).to_string().as_bytes(), content].concat()
    }

    /// The content of `sealed`, if it was sealed with `tag` and this id, and is unchanged.
    pub fn unseal<'a>(self, tag: &[u8], sealed: &'a [u8]) -> Option<&'a [u8]> {
        self.content_after(tag, sealed.strip_prefix(tag)?)
    }

    /// Like [`unseal`](Self::unseal), for the bytes that follow the tag.
    pub(super) fn content_after<'a>(self, tag: &[u8], rest: &'a [u8]) -> Option<&'a [u8]> {
        let (checksum, content) = rest.split_at_checked(DIGEST_DIGITS)?;
        (checksum == self.checksum(tag, content).to_string().as_bytes()).then_some(content)
    }

    fn checksum(self, tag: &[u8], content: &[u8]) -> Digest {
        let mut hasher = Hasher::default();
        hasher.field(tag).field(self.number.to_le_bytes()).field(self.key).field(content).finish()
    }
}
