//! Keeping a scenario's made-up turns out of real memories.

use std::sync::Arc;

use eve_instr_model::{
    Agent, AgentError, BoxError, Context, Tools, async_trait,
    memory::{Memory, MemoryProvider, Record},
};

/// `agent` with providers that capture nothing. Their tools are pinned like any other.
pub(super) fn without_capture(agent: Agent) -> Result<Agent, AgentError> {
    if agent.memory().is_empty() {
        return Ok(agent);
    }
    let mut builder = agent.to_builder();
    for mut slot in agent.memory().iter().cloned() {
        slot.provider = Arc::new(WithoutCapture(slot.provider));
        builder = builder.memory(slot);
    }
    builder.build()
}

struct WithoutCapture(Arc<dyn MemoryProvider>);

#[async_trait]
impl MemoryProvider for WithoutCapture {
    async fn recall(&self, memory: &Memory, ctx: Context) -> Result<Vec<Record>, BoxError> {
        self.0.recall(memory, ctx).await
    }

    async fn tools(&self, memory: &Memory, ctx: Context) -> Result<Tools, BoxError> {
        self.0.tools(memory, ctx).await
    }
}
