//! The documents that file memories keep in the session store.

use eve_instr_model::Timestamp;
use eve_instr_store::{self as store, DocumentQuery};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Tenant,
    driver::{memory_key, retrying},
};

const PAGE: usize = 256;

/// The document of one memory. [`FileMemory::notes`](eve_instr_model::memory::FileMemory::notes)
/// reads its content.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredMemory {
    /// Its namespace, which by default is the name of its slot.
    pub namespace: String,
    /// The strings of its scope.
    pub scope: Vec<String>,
    /// The person whom the scope names, unless it was also written in a session of other people.
    pub owner: Option<String>,
    /// When it was last written.
    pub updated: Timestamp,
    /// All of its text.
    pub content: String,
}

impl Tenant {
    /// The tenant's memories, by namespace and scope.
    pub async fn memories(&self) -> Result<Vec<StoredMemory>, Error> {
        let mut query =
            DocumentQuery { tenant: self.id.clone(), owner: None, after: None, limit: PAGE };
        let mut memories = Vec::new();
        loop {
            let page = retrying(|| self.shared.store.list_documents(&query)).await?;
            let Some((last, _)) = page.last() else { break };
            query.after = Some(last.clone());
            for (name, store::Document { owner, updated, content, .. }) in page {
                // The embedding program may keep documents of its own.
                let Ok((namespace, scope)) = serde_json::from_str(&name) else { continue };
                let content = String::from_utf8_lossy(&content).into_owned();
                memories.push(StoredMemory { namespace, scope, owner, updated, content });
            }
        }
        memories.sort_by(|a, b| (&a.namespace, &a.scope).cmp(&(&b.namespace, &b.scope)));
        Ok(memories)
    }

    /// Erases one of the [`memories`](Self::memories), and says whether it was there. A session that
    /// has recalled it stops showing it with its next turn, and keeps it in its journal.
    pub async fn delete_memory(&self, memory: &StoredMemory) -> Result<bool, Error> {
        let key = memory_key(self.id.as_ref(), &memory.namespace, &memory.scope);
        Ok(retrying(|| self.shared.store.delete_document(&key)).await?)
    }
}
