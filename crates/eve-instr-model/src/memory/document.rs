//! The `DocumentBackend` trait, which stores a memory's document.

use async_trait::async_trait;

use super::Memory;
use crate::{BoxError, Context};

/// A memory's document, as it was read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Document {
    /// The document's text.
    pub content: String,
    /// An opaque version, which changes with each write.
    pub version: String,
}

/// Keeps one document for each [`Memory::key`].
#[async_trait]
pub trait DocumentBackend: Send + Sync + 'static {
    /// The document, if there is one.
    async fn read(&self, memory: &Memory, ctx: &Context) -> Result<Option<Document>, BoxError>;

    /// Compare-and-swap: replaces the document if its version is still `expected`, and returns whether the
    /// write happened. An `expected` of `None` means that the document must not exist yet.
    async fn write(
        &self,
        memory: &Memory,
        content: &str,
        expected: Option<&str>,
        ctx: &Context,
    ) -> Result<bool, BoxError>;
}
