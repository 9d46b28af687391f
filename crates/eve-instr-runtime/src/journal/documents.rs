//! The session store as the backend of file memories.

use std::sync::Arc;

use async_trait::async_trait;
use eve_instr_model::{
    BoxError, Context, TenantId,
    memory::{Document, DocumentBackend, Memory},
};
use eve_instr_store::{self as store, CommitKey, DocumentKey, HistoryStore};

use super::retrying;

pub(crate) fn memory_key(
    tenant: Option<&TenantId>,
    namespace: &str,
    scope: &[String],
) -> DocumentKey {
    let name = serde_json::json!([namespace, scope]).to_string();
    DocumentKey { tenant: tenant.cloned(), name }
}

/// It reaches only the tenant of the context that it is given.
pub(crate) struct StoredDocuments(pub(crate) Arc<dyn HistoryStore>);

#[async_trait]
impl DocumentBackend for StoredDocuments {
    async fn read(&self, memory: &Memory, ctx: &Context) -> Result<Option<Document>, BoxError> {
        let key = memory_key(ctx.tenant(), &memory.namespace, memory.scope.parts());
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
        let key = memory_key(ctx.tenant(), &memory.namespace, memory.scope.parts());
        let expected = expected.map(str::parse).transpose()?;
        let expected = expected.map(|version: u128| CommitKey(version.to_le_bytes()));
        let earlier = retrying(|| self.0.document(&key)).await.map_err(Unreachable)?;
        // A memory keeps its owner for as long as only their sessions write it.
        let people = [ctx.caller(), ctx.initiator()].into_iter().flatten();
        let mut people = people.map(|person| &person.principal_id);
        let owner = match &earlier {
            Some(document) => people.find(|id| document.owner.as_ref() == Some(id)),
            None => people.clone().find(|id| memory.scope.names(id)).or(people.next()),
        };
        let document = store::Document {
            version: CommitKey::random(),
            owner: owner.cloned(),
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
