//! Reading the token usage of a session's calls incrementally, so that each charge is returned once.

use eve_instr_model::{Timestamp, Usage};
use eve_instr_store::{CommitKey, Revision};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Session,
    rules::folds::{CallTracker, usage_in},
};

/// Tokens that a provider counted for one call, or for its attempts that were retried.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Charge {
    /// A permanent id, which survives an export and an import. Use it as an idempotency key.
    pub id: String,
    /// When the call was made.
    pub at: Timestamp,
    /// The model's id.
    pub model: String,
    /// Whether the call asked for a summary.
    pub is_summary: bool,
    /// The provider's count.
    pub usage: Usage,
}

/// How far one session's charges have been read. The default is the start of the session.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChargeCursor {
    /// The number and the key of the last commit that was read.
    commit: Option<(u64, CommitKey)>,
    #[serde(flatten)]
    calls: CallTracker,
}

impl Session {
    /// Returns the charges that were stored after `cursor`, and advances `cursor` past them.
    ///
    /// They cover summaries and calls that failed or were cancelled, whichever process made them.
    /// A fork is not charged for the calls that it copied.
    pub async fn charges(&self, cursor: &mut ChargeCursor) -> Result<Vec<Charge>, Error> {
        let (journal, mut charges) = (self.journal(), Vec::new());
        let head = journal.require(&self.key).await?;
        let (mut next, mut reader) = (ChargeCursor::default(), journal.read(&self.key, 1, head));
        // If the session was deleted and its id reused, the cursor is stale, so read from the start.
        if let Some((number, key)) = cursor.commit {
            let known = Revision { number, key };
            if let Some(later) = journal.read_after(&self.key, known, head).await? {
                (next, reader) = (cursor.clone(), later);
            }
        }
        while let Some(commit) = reader.next().await? {
            let Revision { number, key } = commit.revision;
            for (index, (entry, implied)) in commit.annotated().enumerate() {
                next.calls.apply(entry, implied);
                if let (Some(usage), Some((call, model))) = (usage_in(entry), next.calls.latest())
                    && !call.is_copy
                {
                    charges.push(Charge {
                        id: format!("{}-{index}", hex::encode(key.0)),
                        at: call.at,
                        model: model.into(),
                        is_summary: call.is_summary(),
                        usage,
                    });
                }
            }
            next.commit = Some((number, key));
        }
        *cursor = next;
        Ok(charges)
    }
}
