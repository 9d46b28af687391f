//! The `MemoryProvider` trait, which recalls and captures the records of a memory.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{DocumentBackend, MemoryScope, ScopeValue};
use crate::{BoxError, Context, Hasher, TenantId, ToolSet, Tools};

/// Stores the memories of a slot. A provider must partition all reads and writes by [`Memory::key`].
#[async_trait]
pub trait MemoryProvider: Send + Sync + 'static {
    /// Returns the records to show the model in this turn. Runs once a turn, and an error fails the turn.
    async fn recall(&self, memory: &Memory, ctx: Context) -> Result<Vec<Record>, BoxError>;

    /// Returns the tools with which the model edits the memory. Runs before each non-summary model call.
    async fn tools(&self, _memory: &Memory, _ctx: Context) -> Result<Tools, BoxError> {
        Ok(Tools::new())
    }

    /// Describes the [`tools`](Self::tools) to a diff. `None` says that the provider never offers any.
    fn tool_set(&self) -> Option<ToolSet> {
        Some(ToolSet::default())
    }

    /// The longest name among the [`tools`](Self::tools), if it is known. An agent then refuses to build with
    /// a slot whose name leaves no room for it. By default nothing is checked, since there may be no tools.
    fn longest_tool_name(&self) -> Option<&str> {
        None
    }

    /// Whether to call [`capture`](Self::capture) when a turn completes. Returning `false` saves a commit in
    /// each turn.
    fn captures_turns(&self) -> bool {
        true
    }

    /// Saves anything worth remembering from [`Context::messages`].
    async fn capture(
        &self,
        _when: Capture,
        _memory: &Memory,
        _ctx: Context,
    ) -> Result<(), BoxError> {
        Ok(())
    }
}

/// The event that triggered [`MemoryProvider::capture`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Capture {
    /// A turn has completed, and is stored. An error is reported, but does not fail the turn. An interrupted
    /// capture runs again before the session does anything else.
    TurnCompleted,
    /// History is about to be summarised. An error fails the compaction.
    CompactionRequested {
        /// The prompt's size in tokens, or `None` if the summary was requested manually.
        tokens: Option<u64>,
    },
}

/// One item that a memory recalls. It is sent to the model as a user message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// Identifies the record among the slot's records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The record's text.
    pub content: Arc<str>,
}

impl Record {
    /// A record that is added each time it is recalled.
    pub fn new(content: impl Into<Arc<str>>) -> Self {
        Self { id: None, content: content.into() }
    }

    /// A record with an id. It keeps its place in history until its text changes, and is then replaced.
    pub fn keyed(id: impl Into<String>, content: impl Into<Arc<str>>) -> Self {
        Self { id: Some(id.into()), content: content.into() }
    }
}

/// Identifies the memory that a provider's operation applies to.
#[derive(Clone)]
#[non_exhaustive]
pub struct Memory {
    /// The slot's name.
    pub slot: String,
    /// The scope's namespace, or else the slot's name.
    pub namespace: String,
    /// The scope's value.
    pub scope: ScopeValue,
    /// A digest of the tenant, the namespace and the scope's value. It is the same in every session.
    pub key: String,
    /// An id that is stable across retries of the operation. Pass it to outside services as an idempotency
    /// key.
    pub operation_id: String,
    /// Keeps one document for this memory in the session store.
    pub documents: Arc<dyn DocumentBackend>,
}

impl Memory {
    /// Builds the `Memory` that a runtime passes to the provider of `slot`.
    pub fn new(
        tenant: Option<&TenantId>,
        slot: &str,
        scope: &MemoryScope,
        operation_id: String,
        documents: Arc<dyn DocumentBackend>,
    ) -> Self {
        let namespace = scope.namespace.as_deref().unwrap_or(slot);
        let mut key = Hasher::default();
        key.field(tenant.map_or("", TenantId::as_str)).field(namespace);
        for part in scope.value.parts() {
            key.field(part);
        }
        Self {
            slot: slot.into(),
            namespace: namespace.into(),
            scope: scope.value.clone(),
            key: key.finish().to_string(),
            operation_id,
            documents,
        }
    }
}
