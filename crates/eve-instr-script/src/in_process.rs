//! The backend of `inMemory()`, which lasts as long as its loader.

use std::{collections::HashMap, sync::Arc};

use eve_instr_model::{
    BoxError, Context, async_trait,
    memory::{Document, DocumentBackend, Memory},
};
use parking_lot::Mutex;

/// Documents by key. A document's content serves as its version. Clones share the documents.
#[derive(Clone, Default)]
pub(crate) struct InMemoryBackend(Arc<Mutex<HashMap<String, String>>>);

#[async_trait]
impl DocumentBackend for InMemoryBackend {
    async fn read(&self, memory: &Memory, _: &Context) -> Result<Option<Document>, BoxError> {
        let content = self.0.lock().get(&memory.key).cloned();
        Ok(content.map(|content| Document { version: content.clone(), content }))
    }

    async fn write(
        &self,
        memory: &Memory,
        content: &str,
        expected: Option<&str>,
        _: &Context,
    ) -> Result<bool, BoxError> {
        let mut documents = self.0.lock();
        let is_unchanged = documents.get(&memory.key).map(String::as_str) == expected;
        if is_unchanged {
            documents.insert(memory.key.clone(), content.into());
        }
        Ok(is_unchanged)
    }
}
