//! The documents that file memories keep in the session store.

use std::sync::Arc;

use async_trait::async_trait;
use eve_instr_model::{
    BoxError, Context, TenantId, Timestamp,
    memory::{Document, DocumentBackend, Memory, MemoryScope},
};
use eve_instr_store::{self as store, CommitKey, DocumentKey, DocumentQuery, HistoryStore};
use serde::{Deserialize, Serialize};

use crate::{Error, Runtime, Tenant, driver::retrying};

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
    /// The caller whom the scope names, if it names one.
    pub owner: Option<String>,
    /// When it was last written.
    pub updated: Timestamp,
    /// All of its text.
    pub content: String,
}

impl Runtime {
    /// The memories that belong to no tenant, by namespace and scope.
    pub async fn memories(&self) -> Result<Vec<StoredMemory>, Error> {
        let mut query =
            DocumentQuery { tenant: self.tenant.clone(), owner: None, after: None, limit: PAGE };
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
        let key = key_of(self.tenant.as_ref(), &memory.namespace, &memory.scope);
        Ok(retrying(|| self.shared.store.delete_document(&key)).await?)
    }
}

impl Tenant {
    /// The tenant's memories, by namespace and scope.
    pub async fn memories(&self) -> Result<Vec<StoredMemory>, Error> {
        self.0.memories().await
    }

    /// Like [`Runtime::delete_memory`], for one of the tenant's.
    pub async fn delete_memory(&self, memory: &StoredMemory) -> Result<bool, Error> {
        self.0.delete_memory(memory).await
    }
}

fn key_of(tenant: Option<&TenantId>, namespace: &str, scope: &[String]) -> DocumentKey {
    let name = serde_json::json!([namespace, scope]).to_string();
    DocumentKey { tenant: tenant.cloned(), name }
}

/// The session store as a backend. It reaches only the tenant of the context that it is given.
pub(crate) struct StoredDocuments(pub(crate) Arc<dyn HistoryStore>);

#[async_trait]
impl DocumentBackend for StoredDocuments {
    async fn read(&self, memory: &Memory, ctx: &Context) -> Result<Option<Document>, BoxError> {
        let key = key_of(ctx.tenant(), &memory.namespace, memory.scope.parts());
        let Some(stored) = retrying(|| self.0.document(&key)).await.map_err(Unreachable)? else {
            return Ok(None);
        };
        let version = u128::from_le_bytes(stored.version.0).to_string();
        Ok(Some(Document { content: String::from_utf8(stored.content)?, version }))
    }

    async fn write(
        &self,
        memory: &Memory,
        content: &str,
        expected: Option<&str>,
        ctx: &Context,
    ) -> Result<bool, BoxError> {
        let key = key_of(ctx.tenant(), &memory.namespace, memory.scope.parts());
        let expected = expected.map(str::parse).transpose()?;
        let expected = expected.map(|version: u128| CommitKey(version.to_le_bytes()));
        let scope = MemoryScope::from(memory.scope.clone());
        let owner = ctx.caller().filter(|caller| scope.belongs_to(caller));
        let document = store::Document {
            version: CommitKey::random(),
            owner: owner.map(|caller| caller.principal_id.clone()),
            updated: ctx.now(),
            content: content.into(),
        };
        Ok(retrying(|| self.0.put_document(&key, expected, &document))
            .await
            .map_err(Unreachable)?)
    }
}

/// A model is told the top of a tool's error, and the store's own may name a host or a path.
#[derive(Debug, thiserror::Error)]
#[error("the memory cannot be reached")]
struct Unreachable(#[source] store::StoreError);
