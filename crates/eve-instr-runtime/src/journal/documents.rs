//! The session store as the backend of file memories.

use async_trait::async_trait;
use eve_instr_model::{
    BoxError, Context, Digest, TenantId,
    memory::{Document, DocumentBackend, Memory},
};
use eve_instr_store::{self as store, CommitKey, DocumentKey, DocumentQuery, StoreError};

use super::Journal;

const PAGE: usize = 256;

pub(crate) fn memory_key(
    tenant: Option<&TenantId>,
    namespace: &str,
    scope: &[String],
) -> DocumentKey {
    let name = serde_json::json!([namespace, scope]).to_string();
    DocumentKey { tenant: tenant.cloned(), name }
}

/// A placeholder in a memory's list of writers, for the writers that format 2 did not record.
pub(crate) fn unknown_writers() -> Digest {
    Digest::default()
}

/// The digest of the id of each caller who has written a memory. Format 2 recorded only a sole writer.
pub(crate) fn writers_of(document: &store::Document) -> Vec<Digest> {
    if document.writers.is_empty() {
        return vec![document.owner.as_ref().map_or_else(unknown_writers, Digest::of)];
    }
    document.writers.clone()
}

/// A tenant's documents, a page at a time.
pub(crate) struct DocumentPages<'a> {
    journal: &'a Journal,
    query: DocumentQuery,
}

impl Journal {
    pub(crate) fn documents(&self, tenant: Option<&TenantId>) -> DocumentPages<'_> {
        let query = DocumentQuery { tenant: tenant.cloned(), after: None, limit: PAGE };
        DocumentPages { journal: self, query }
    }
}

impl DocumentPages<'_> {
    pub(crate) async fn next(
        &mut self,
    ) -> Result<Option<Vec<(String, store::Document)>>, StoreError> {
        let page = self.journal.list_documents(&self.query).await?;
        let Some((last, _)) = page.last() else { return Ok(None) };
        self.query.after = Some(last.clone());
        Ok(Some(page))
    }
}

/// Every key uses the tenant of `ctx`, so a memory provider cannot reach another tenant's documents.
#[async_trait]
impl DocumentBackend for Journal {
    async fn read(&self, memory: &Memory, ctx: &Context) -> Result<Option<Document>, BoxError> {
        let key = memory_key(ctx.tenant(), &memory.namespace, memory.scope.parts());
        let Some(stored) = self.document(&key).await.map_err(MemoryAccessError)? else {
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
        let earlier = self.document(&key).await.map_err(MemoryAccessError)?;
        let writer = ctx.caller().or(ctx.initiator()).map(|person| &person.principal_id);
        let digest = Digest::of(writer.map_or("", String::as_str));
        let mut writers = earlier.as_ref().map(writers_of).unwrap_or_default();
        if !writers.contains(&digest) {
            writers.push(digest);
        }
        let document = store::Document {
            version: CommitKey::random(),
            // A shared memory outlasts the erasure of a writer, so it must not hold that writer's id.
            owner: None,
            writers,
            updated: ctx.now(),
            content: content.into(),
        };
        Ok(self.put_document(&key, expected, &document).await.map_err(MemoryAccessError)?)
    }
}

/// Hides the store's error, which may name a host or a path, since a model sees a tool's top error.
#[derive(Debug, thiserror::Error)]
#[error("the memory cannot be reached")]
struct MemoryAccessError(#[source] StoreError);
