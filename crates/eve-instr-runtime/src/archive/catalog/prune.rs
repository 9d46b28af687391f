//! Removing sessions by age or by caller.

use std::{collections::HashSet, time::Duration};

use eve_instr_model::{SessionId, Timestamp, is_blank};
use eve_instr_store::{Deletion, DocumentKey, SessionLock, StoreError};
use futures_util::future::join_all;

use super::{FoundSession, SessionQuery, find::QueryRun, query::before};
use crate::{
    Error, SessionStatus, StoredMemory, Tenant,
    archive::memories::{MemoryOwnership, ownership},
    journal::IndexKey,
};

/// How many sessions are deleted in one transaction.
const PAGE: usize = 512;

/// Which sessions to remove. A condition is required, so that an oversight cannot remove all.
#[derive(Debug, Clone)]
#[must_use]
pub struct Prune {
    query: SessionQuery,
    /// The caller whose memories are also deleted.
    caller: Option<String>,
    is_dry_run: bool,
}

impl Prune {
    /// Selects the sessions that have not been written to for `age`, except those with a running turn.
    pub fn older_than(age: Duration) -> Self {
        Self { query: SessionQuery::default().older_than(age), caller: None, is_dry_run: false }
    }

    /// Selects each session in which the caller with this principal id has sent a turn, and the caller's own
    /// memories: those with a scope part from `MemoryScope::of` or `byPrincipal`. Pruning waits for running
    /// turns.
    pub fn caller(principal_id: impl Into<String>) -> Self {
        let id = principal_id.into();
        Self { query: SessionQuery::default().caller(&id), caller: Some(id), is_dry_run: false }
    }

    /// Selects the sessions that `query` finds, except those with a running turn, and no memories. There is
    /// no default [`limit`](SessionQuery::limit). Returns `None` if `query` has no condition, or searches
    /// for a blank text, which every session matches.
    pub fn matching(query: SessionQuery) -> Option<Self> {
        let has_blank = [&query.text, &query.told].into_iter().flatten().any(|text| is_blank(text));
        (query.has_conditions() && !has_blank).then_some(Self {
            query,
            caller: None,
            is_dry_run: false,
        })
    }

    /// Narrows this to the sessions and documents that have not been written to for `age`.
    pub fn and_older_than(self, age: Duration) -> Self {
        Self { query: self.query.older_than(age), ..self }
    }

    /// Whether all of a caller's sessions must be deleted, even those with a running turn.
    fn is_erasure(&self) -> bool {
        self.caller.is_some() && self.query.older_than.is_none()
    }

    /// Reports what would be removed, without removing anything.
    pub fn dry_run(self) -> Self {
        Self { is_dry_run: true, ..self }
    }
}

/// The sessions and documents that a prune removed, or that a dry run would remove.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pruned {
    /// The sessions, latest first.
    pub sessions: Vec<SessionId>,
    /// The number of removed documents, memories included.
    pub documents: u64,
    /// The removed documents that are memories.
    pub memories: Vec<StoredMemory>,
    /// The other memories that the caller has written. They stay, since their scopes do not make them
    /// the caller's own. Format 2 recorded no writers, so its memories that name no caller are listed too.
    pub kept_memories: Vec<StoredMemory>,
    /// Other callers' sessions in which this caller approved, denied, or replied in the model's place. They
    /// are kept, and still hold the caller's id and attributes, and any note.
    pub decided_in: Vec<SessionId>,
    /// Other callers' sessions that are successors of a removed session. They are kept, although their
    /// resolvers may have copied the caller's words. Successors indexed by format 2 are not found.
    pub successors: Vec<SessionId>,
    /// When pruning by caller, the sessions that were recorded on eve. They are kept because they name no
    /// caller, but any of them may belong to the pruned caller.
    pub unsearched: Vec<SessionId>,
}

impl Tenant {
    /// Erases sessions of the tenant, each as [`delete`](crate::Session::delete) does. After an error, some
    /// sessions may already be deleted; call again to remove the remaining ones.
    pub async fn prune(&self, prune: &Prune) -> Result<Pruned, Error> {
        let now = (self.shared.options.clock)();
        let query = &prune.query;
        let mut pruned = Pruned::default();
        // Skip the lock probe where possible, since `remove_sessions` tries each lock anyway.
        let probes_locks = prune.is_dry_run || !query.statuses.is_empty();
        let unpaged = &query.clone().limit(query.limit.unwrap_or(usize::MAX));
        let search = QueryRun { journal: &self.shared.journal, query: unpaged, now, probes_locks };
        // An erasure waits for running turns, and the caller may start a session meanwhile, so it looks twice.
        for _look in 0..=u8::from(prune.is_erasure() && !prune.is_dry_run) {
            let mut found = search.find(self.as_tenants()).await?.sessions;
            found.retain(|found| found.status != SessionStatus::Running || prune.is_erasure());
            for batch in found.chunks(PAGE) {
                pruned.sessions.extend(self.remove_sessions(batch.to_vec(), prune).await?);
            }
        }
        if let Some(unsearched) = query.unsearched() {
            pruned.unsearched = self.all_ids(unsearched).await?;
        }
        if let Some(caller) = &prune.caller {
            self.remove_documents(caller, prune, now, &mut pruned).await?;
            let going: HashSet<_> = pruned.sessions.iter().collect();
            pruned.decided_in = self.all_ids(query.clone().decided_by(caller)).await?;
            pruned.decided_in.retain(|id| !going.contains(id));
            pruned.successors = self.successors_of(&pruned.sessions).await?;
        }
        Ok(pruned)
    }

    async fn all_ids(&self, query: SessionQuery) -> Result<Vec<SessionId>, Error> {
        let page = self.find_sessions(&query.limit(usize::MAX)).await?;
        Ok(page.sessions.into_iter().map(|found| found.session).collect())
    }

    /// Finds the direct and indirect successors of `sessions`, whose resolvers could read those sessions.
    async fn successors_of(&self, sessions: &[SessionId]) -> Result<Vec<SessionId>, Error> {
        let mut seen: HashSet<_> = sessions.iter().cloned().collect();
        let (mut waiting, mut successors) = (sessions.to_vec(), Vec::new());
        while let Some(predecessor) = waiting.pop() {
            let query = SessionQuery::default().indexed_by(IndexKey::Follows(&predecessor));
            for successor in self.all_ids(query).await? {
                if seen.insert(successor.clone()) {
                    waiting.push(successor.clone());
                    successors.push(successor);
                }
            }
        }
        Ok(successors)
    }

    async fn remove_sessions(
        &self,
        found: Vec<FoundSession>,
        prune: &Prune,
    ) -> Result<Vec<SessionId>, Error> {
        if prune.is_dry_run {
            return Ok(found.into_iter().map(|listed| listed.session).collect());
        }
        // A turn that has not committed yet can be detected only through its session's lock.
        let journal = &self.shared.journal;
        let key_of = |listed: &FoundSession| self.session(listed.session.clone()).key;
        let keys: Vec<_> = found.iter().map(key_of).collect();
        let tries = join_all(Vec::from_iter(keys.iter().map(|key| journal.try_lock(key)))).await;
        let (mut at_rest, mut in_use, mut locks) = (Vec::new(), Vec::new(), Vec::new());
        for (listed, lock) in found.into_iter().zip(tries) {
            match lock? {
                Some(lock) => {
                    at_rest.push(listed);
                    locks.push(lock);
                }
                None if prune.is_erasure() => in_use.push(listed),
                None => {}
            }
        }
        let deletion = |listed| Deletion::Session(key_of(listed), listed.revision);
        let deletions: Vec<_> = at_rest.iter().map(deletion).collect();
        let (are_gone, mut removed) = (journal.delete(&deletions).await?, Vec::new());
        join_all(locks.into_iter().map(SessionLock::release)).await;
        for (listed, is_gone) in at_rest.into_iter().zip(are_gone) {
            if is_gone {
                removed.push(listed.session);
            } else if prune.is_erasure() {
                in_use.push(listed);
            }
        }
        for FoundSession { session, .. } in in_use {
            match self.session(session.clone()).delete().await {
                Ok(()) | Err(Error::NotFound(_)) => removed.push(session),
                Err(error) => return Err(error),
            }
        }
        Ok(removed)
    }

    async fn remove_documents(
        &self,
        caller: &str,
        prune: &Prune,
        now: Timestamp,
        pruned: &mut Pruned,
    ) -> Result<(), StoreError> {
        let mut pages = self.documents();
        while let Some(page) = pages.next().await? {
            let mut deletions = Vec::new();
            for (name, document) in page {
                if prune.query.older_than.is_some_and(|age| document.updated > before(now, age)) {
                    continue;
                }
                let memory = StoredMemory::of(&name, &document);
                match ownership(memory.as_ref(), &document, caller) {
                    MemoryOwnership::Own => {
                        pruned.memories.extend(memory);
                        deletions.push(Deletion::Document(DocumentKey {
                            tenant: self.id.clone(),
                            name,
                        }));
                    }
                    MemoryOwnership::Written => pruned.kept_memories.extend(memory),
                    MemoryOwnership::Unrelated => {}
                }
            }
            if !prune.is_dry_run && !deletions.is_empty() {
                self.shared.journal.delete(&deletions).await?;
            }
            pruned.documents += deletions.len() as u64;
        }
        Ok(())
    }
}
