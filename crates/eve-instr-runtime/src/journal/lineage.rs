//! Lets a resolver read only its own session and that session's predecessors.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use eve_instr_model::{BoxError, Digest, SessionEvent, SessionId, View, host::SessionReader};
use eve_instr_store::SessionKey;

use super::{Journal, StoredCommit};
use crate::{
    Error, Session,
    rules::{
        Predecessor,
        folds::Conversation,
        unread::{self, WantedResults},
    },
};

/// Builds the link to `session` for a successor. Its mark tells `session` from a later one with the same id.
pub(crate) async fn bind_to(session: &Session) -> Result<Predecessor, Error> {
    let mut reader = session.journal().read_from(&session.key, 1).await?;
    let first = reader.next().await?.ok_or_else(|| Error::NotFound(session.id().clone()))?;
    Ok(Predecessor { id: session.id().clone(), mark: Some(mark_of(&first)) })
}

fn mark_of(first: &StoredCommit) -> Digest {
    Digest::of(first.revision.key.0)
}

/// Reads a session, and the chain of sessions that it replaced.
pub(crate) struct PredecessorReader {
    pub(crate) journal: Arc<Journal>,
    pub(crate) current: SessionKey,
    /// Held here because the entry that names the predecessor may not be committed yet.
    pub(crate) predecessor: Option<Predecessor>,
}

#[async_trait]
impl SessionReader for PredecessorReader {
    async fn events(&self, wanted: &SessionId) -> Result<Vec<SessionEvent>, BoxError> {
        if *wanted == self.current.session {
            return Ok(self.read(wanted, None).await?.events);
        }
        let mut visited = HashSet::new();
        let (mut successor, mut next) = (self.current.session.clone(), self.predecessor.clone());
        while let Some(predecessor) = next.filter(|next| visited.insert(next.id.clone())) {
            let conversation = self.read(&predecessor.id, Some((&predecessor, &successor))).await?;
            if predecessor.id == *wanted {
                return Ok(conversation.events);
            }
            (successor, next) = (predecessor.id, conversation.predecessor);
        }
        Err(format!("session `{wanted}` is neither this session nor one that it replaced").into())
    }

    async fn fill_in(&self, mut view: View) -> Result<View, BoxError> {
        let wanted: WantedResults = unread::unread_in(&view).collect();
        if !wanted.is_empty() {
            let head = self.journal.require(&self.current).await?;
            let found = self.journal.results(&self.current, head, wanted).await?;
            unread::fill_in_view(&mut view, &found);
        }
        Ok(view)
    }
}

impl PredecessorReader {
    fn key_of(&self, session: &SessionId) -> SessionKey {
        SessionKey { tenant: self.current.tenant.clone(), session: session.clone() }
    }

    /// Reads a session's events. A deleted predecessor has none, even if its id has been reused.
    async fn read(
        &self,
        session: &SessionId,
        bond: Option<(&Predecessor, &SessionId)>,
    ) -> Result<Conversation, Error> {
        let key = self.key_of(session);
        let head = self.journal.revision(&key).await?;
        let mut reader = self.journal.read(&key, 1, head);
        let mut conversation = Conversation::default();
        while let Some(commit) = reader.next().await? {
            if let (1, Some((predecessor, successor))) = (commit.revision.number, bond)
                && !self.is_predecessor(predecessor, &commit, successor).await?
            {
                break;
            }
            commit.entries.iter().for_each(|entry| conversation.apply(entry));
        }
        Ok(conversation)
    }

    /// Whether the session that starts with commit `first` is the predecessor, and not a later session with
    /// its id. Format 1 stored no mark, so then `first` must be format 1 and no newer than `successor`.
    async fn is_predecessor(
        &self,
        predecessor: &Predecessor,
        first: &StoredCommit,
        successor: &SessionId,
    ) -> Result<bool, Error> {
        if predecessor.mark.is_some() || first.is_checked {
            return Ok(predecessor.mark == Some(mark_of(first)));
        }
        let created = async |id: &SessionId| {
            let summary = self.journal.summary(&self.key_of(id)).await?;
            Ok::<_, Error>(summary.map(|summary| summary.created))
        };
        Ok(created(&predecessor.id).await? <= created(successor).await?)
    }
}
