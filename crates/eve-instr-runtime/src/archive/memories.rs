//! The documents that file memories keep in the session store.

use eve_instr_model::{Digest, Timestamp, memory::MemoryScope};
use eve_instr_store::{Deletion, Document};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Tenant,
    journal::{DocumentPages, memory_key, unknown_writers, writers_of},
};

/// The document of one memory. [`FileMemory::notes`](eve_instr_model::memory::FileMemory::notes)
/// reads its content.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredMemory {
    /// The memory's namespace, which by default is the name of its slot.
    pub namespace: String,
    /// The parts of the memory's scope.
    pub scope: Vec<String>,
    /// The id of the first caller that the scope names as a principal. For any other memory in store format 2,
    /// its only writer.
    pub owner: Option<String>,
    /// When the memory was last written.
    pub updated: Timestamp,
    /// The document's text.
    pub content: String,
}

impl StoredMemory {
    /// Parses a document as a memory. Returns `None` for any other document, such as the program's own.
    pub(super) fn of(name: &str, document: &Document) -> Option<Self> {
        let (namespace, scope): (_, Vec<_>) = serde_json::from_str(name).ok()?;
        let content = String::from_utf8_lossy(&document.content).into_owned();
        let owner = principals(&scope).next().or_else(|| document.owner.clone());
        Some(Self { namespace, scope, owner, updated: document.updated, content })
    }

    /// The name of the memory's document, which is unique within the tenant.
    pub fn name(&self) -> String {
        memory_key(None, &self.namespace, &self.scope).name
    }
}

/// The ids of the callers that `scope` names.
fn principals(scope: &[String]) -> impl Iterator<Item = String> {
    scope.iter().filter_map(|part| MemoryScope::principal_in(part))
}

/// How a document relates to a caller who is being erased.
pub(super) enum MemoryOwnership {
    /// The document is the caller's own.
    Own,
    /// The document is a memory that others may share, and may hold what the caller wrote.
    Written,
    Unrelated,
}

/// A memory is `Own` only if its scope names `caller` as a principal, since a plain id could be a team's.
pub(super) fn ownership(
    memory: Option<&StoredMemory>,
    document: &Document,
    caller: &str,
) -> MemoryOwnership {
    let Some(StoredMemory { scope, .. }) = memory else {
        let is_own = document.owner.as_deref() == Some(caller);
        return if is_own { MemoryOwnership::Own } else { MemoryOwnership::Unrelated };
    };
    let writers = writers_of(document);
    if principals(scope).any(|id| id == caller) {
        MemoryOwnership::Own
    } else if writers.contains(&Digest::of(caller))
        || (principals(scope).next().is_none() && writers.contains(&unknown_writers()))
    {
        MemoryOwnership::Written
    } else {
        MemoryOwnership::Unrelated
    }
}

impl Tenant {
    pub(super) fn documents(&self) -> DocumentPages<'_> {
        self.shared.journal.documents(self.id())
    }

    /// The tenant's memories, by namespace and scope.
    pub async fn memories(&self) -> Result<Vec<StoredMemory>, Error> {
        let (mut pages, mut memories) = (self.documents(), Vec::new());
        while let Some(page) = pages.next().await? {
            memories
                .extend(page.iter().filter_map(|(name, stored)| StoredMemory::of(name, stored)));
        }
        memories.sort_by(|a, b| (&a.namespace, &a.scope).cmp(&(&b.namespace, &b.scope)));
        Ok(memories)
    }

    /// Erases one of the [`memories`](Self::memories), and returns whether it existed. A session that has
    /// recalled the memory drops it from the prompt at the next turn, and keeps a copy in its journal.
    pub async fn delete_memory(&self, memory: &StoredMemory) -> Result<bool, Error> {
        let key = memory_key(self.id.as_ref(), &memory.namespace, &memory.scope);
        let existed = self.shared.journal.document(&key).await?.is_some();
        self.shared.journal.delete(&[Deletion::Document(key)]).await?;
        Ok(existed)
    }
}
