//! What identifies a commit, and the checksums that tie stored JSON to it.

use serde::{Deserialize, Serialize};

use crate::{Digest, Hasher};

const DIGEST_DIGITS: usize = 32;

/// A commit's idempotency key: random for each commit, and the same on every retry of that commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CommitKey(#[serde(with = "hex")] pub [u8; 16]);

impl CommitKey {
    /// A key that no other commit has.
    ///
    /// # Panics
    /// If the operating system has no source of randomness.
    pub fn random() -> Self {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).expect("the operating system provides randomness");
        Self(bytes)
    }
}

/// How far a session has advanced: the number and the key of its last commit.
///
/// The key stops a stale writer from appending to a session that was deleted and recreated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Revision {
    /// The commit's number. Commits are numbered from 1, with no gaps.
    pub number: u64,
    /// That commit's key.
    pub key: CommitKey,
}

impl Revision {
    /// The revision of a session that does not exist.
    pub const NONE: Self = Self { number: 0, key: CommitKey([0; 16]) };

    /// Concatenates `tag`, a checksum and `content`. The checksum covers both arguments and this revision.
    pub fn seal(self, tag: &[u8], content: &[u8]) -> Vec<u8> {
        [tag, self.checksum(tag, content).to_string().as_bytes(), content].concat()
    }

    /// The content of `sealed`, if it was sealed with `tag` and this revision, and is unchanged.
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
        hasher.field(tag).field(self.number.to_le_bytes()).field(self.key.0).field(content).finish()
    }
}
