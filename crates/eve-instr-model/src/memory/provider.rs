//! The `MemoryProvider` trait, which recalls and captures the records of a memory.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{DocumentBackend, MemoryScope, ScopeValue};
use crate::{BoxError, Context, Hasher, TenantId, Tools};

/// Keeps the memories of a slot. It must partition all that it reads and writes by [`Memory::key`].
#[async_trait]
pub trait MemoryProvider: Send + Sync + 'static {
    /// What the model should know for this turn. It runs once a turn, and an error fails the turn.
    async fn recall(&self, memory: &Memory, ctx: Context) -> Result<Vec<Record>, BoxError>;

    /// The tools with which the model keeps the memory. It runs before each ordinary call.
    async fn tools(&self, _memory: &Memory, _ctx: Context) -> Result<Tools, BoxError> {
        Ok(Tools::new())
    }

    /// Whether [`capture`](Self::capture) has work to do when a turn completes. With `false` it is
    /// not called then, which saves a commit in each turn.
    fn captures_turns(&self) -> bool {
        true
    }

    /// Takes what is worth keeping from [`Context::messages`].
    async fn capture(
        &self,
        _when: Capture,
        _memory: &Memory,
        _ctx: Context,
    ) -> Result<(), BoxError> {
        Ok(())
    }
}

/// When a provider may capture.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Capture {
    /// A turn has completed, and is stored. An error is only reported. An interrupted capture runs
    /// again before the session does anything else.
    TurnCompleted,
    /// History is about to be summarised. An error fails the compaction.
    CompactionRequested {
        /// The prompt's size, unless a person asked for the summary.
        tokens: Option<u64>,
    },
}

/// One thing that is recalled. It is given to the model as a user message.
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

    /// A record that stays in its place while its text is the same, and is replaced when it is not.
    pub fn keyed(id: impl Into<String>, content: impl Into<Arc<str>>) -> Self {
        Self { id: Some(id.into()), content: content.into() }
    }
}

/// The one memory that an operation of a provider is about.
#[derive(Clone)]
#[non_exhaustive]
pub struct Memory {
    /// The slot's name.
    pub slot: String,
    /// The scope's namespace, or else the slot's name.
    pub namespace: String,
    /// The scope's value.
    pub scope: ScopeValue,
    /// Stands for the tenant, the namespace and the value. It is the same in every session.
    pub key: String,
    /// Stays the same if the operation is run again. Pass this id to outside services as an idempotency key.
    pub operation_id: String,
    /// Keeps one document for this memory in the session store.
    pub documents: Arc<dyn DocumentBackend>,
}

impl Memory {
    /// What a runtime gives to the provider of `slot`.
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
