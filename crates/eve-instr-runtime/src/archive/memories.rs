//! The documents that file memories keep in the session store.

use eve_instr_model::Timestamp;
use eve_instr_store::{Deletion, Document};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Tenant,
    journal::{DocumentPages, memory_key},
};

/// The document of one memory. [`FileMemory::notes`](eve_instr_model::memory::FileMemory::notes)
/// reads its content.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredMemory {
    /// Its namespace, which by default is the name of its slot.
    pub namespace: String,
    /// The strings of its scope.
    pub scope: Vec<String>,
    /// The one person in whose sessions it was written, if there is just one.
    pub owner: Option<String>,
    /// When it was last written.
    pub updated: Timestamp,
    /// All of its text.
    pub content: String,
}

impl StoredMemory {
    /// `None` for a document that the embedding program keeps for itself.
    pub(crate) fn of(name: &str, document: &Document) -> Option<Self> {
        let (namespace, scope) = serde_json::from_str(name).ok()?;
        let content = String::from_utf8_lossy(&document.content).into_owned();
        let (owner, updated) = (document.owner.clone(), document.updated);
        Some(Self { namespace, scope, owner, updated, content })
    }
}

impl Tenant {
    pub(crate) fn documents(&self) -> DocumentPages<'_> {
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

    /// Erases one of the [`memories`](Self::memories), and says whether it was there. A session that
    /// has recalled it stops showing it with its next turn, and keeps it in its journal.
    pub async fn delete_memory(&self, memory: &StoredMemory) -> Result<bool, Error> {
        let key = memory_key(self.id.as_ref(), &memory.namespace, &memory.scope);
        let existed = self.shared.journal.document(&key).await?.is_some();
        self.shared.journal.delete(&[Deletion::Document(key)]).await?;
        Ok(existed)
    }
}
