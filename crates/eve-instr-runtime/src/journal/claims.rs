//! Which agent a memory's default namespace belongs to.
//!
//! The default namespace is a slot's name, so two agents on one store would share their notes. The
//! first agent to use such a namespace in a tenant stores a claim, as a document beside the memories.

use eve_instr_model::{Digest, TenantId, Timestamp};
use eve_instr_store::{CommitKey, Document, DocumentKey, StoreError};
use lru::LruCache;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Journal;

/// Maps recently read claims to their agents' names. A claim never changes, so entries cannot go stale.
pub(super) type ClaimCache = Mutex<LruCache<DocumentKey, String>>;

/// Serializes to the name of a claim's document. The document's content is the agent's name.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ClaimDocumentName {
    Claim(String),
}

/// The namespace that the document with this name claims, if the document is a claim.
pub(crate) fn claimed_namespace(document: &str) -> Option<String> {
    serde_json::from_str(document).ok().map(|ClaimDocumentName::Claim(namespace)| namespace)
}

fn key_of(tenant: Option<&TenantId>, namespace: &str) -> DocumentKey {
    let name = serde_json::json!(ClaimDocumentName::Claim(namespace.into())).to_string();
    DocumentKey { tenant: tenant.cloned(), name }
}

impl Journal {
    /// The name of the agent that has claimed `namespace`. An unnamed agent is the empty string.
    pub(crate) async fn claimant(
        &self,
        tenant: Option<&TenantId>,
        namespace: &str,
    ) -> Result<Option<String>, StoreError> {
        let key = key_of(tenant, namespace);
        if let Some(known) = self.claims.lock().get(&key) {
            return Ok(Some(known.clone()));
        }
        let Some(claim) = self.document(&key).await? else { return Ok(None) };
        let claimant = String::from_utf8_lossy(&claim.content).into_owned();
        self.claims.lock().put(key, claimant.clone());
        Ok(Some(claimant))
    }

    /// Claims `namespace` for `agent` unless it has been claimed, and returns the claimant's name.
    pub(crate) async fn claim(
        &self,
        tenant: Option<&TenantId>,
        namespace: &str,
        agent: &str,
        now: Timestamp,
    ) -> Result<String, StoreError> {
        if let Some(claimant) = self.claimant(tenant, namespace).await? {
            return Ok(claimant);
        }
        // Derive the version from the agent's name, so that importing an identical claim is no conflict.
        let digest = Digest::of(agent);
        let version = CommitKey(std::array::from_fn(|index| digest.as_ref()[index]));
        let claim = Document {
            version,
            owner: None,
            writers: Vec::new(),
            updated: now,
            content: agent.into(),
        };
        let key = key_of(tenant, namespace);
        if self.put_document(&key, None, &claim).await? {
            return Ok(agent.into());
        }
        // A concurrent writer stored a claim first.
        self.claimant(tenant, namespace).await?.ok_or(StoreError::DocumentConflict(key.name))
    }
}
