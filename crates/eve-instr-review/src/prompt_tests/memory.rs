//! Memory providers under a scenario's control, so that test turns never reach real memories.

use std::sync::Arc;

use eve_instr_model::{
    Agent, AgentError, BoxError, Context, ToolSet, Tools, async_trait,
    memory::{Capture, Memory, MemoryProvider, Record},
};

use super::{Surroundings, scenario::PinnedMemoryRecord};

/// Wraps each memory provider of `agent` to recall pinned records, and to capture only in a live scenario.
pub(super) fn pin(agent: Agent, surroundings: &Surroundings) -> Result<Agent, AgentError> {
    if agent.memory().is_empty() {
        return Ok(agent);
    }
    let mut builder = agent.to_builder();
    for mut slot in agent.memory().iter().cloned() {
        slot.provider =
            Arc::new(PinnedProvider { real: slot.provider, surroundings: surroundings.clone() });
        builder = builder.memory(slot);
    }
    builder.build()
}

struct PinnedProvider {
    real: Arc<dyn MemoryProvider>,
    surroundings: Surroundings,
}

#[async_trait]
impl MemoryProvider for PinnedProvider {
    async fn recall(&self, memory: &Memory, ctx: Context) -> Result<Vec<Record>, BoxError> {
        let record = |PinnedMemoryRecord { id, text }| match id {
            Some(id) => Record::keyed(id, text),
            None => Record::new(text),
        };
        match self.surroundings.recall(&memory.slot) {
            Some(pinned) => Ok(pinned.into_iter().map(record).collect()),
            None => self.real.recall(memory, ctx).await,
        }
    }

    async fn tools(&self, memory: &Memory, ctx: Context) -> Result<Tools, BoxError> {
        self.real.tools(memory, ctx).await
    }

    fn tool_set(&self) -> Option<ToolSet> {
        self.real.tool_set()
    }

    fn captures_turns(&self) -> bool {
        self.real.captures_turns()
    }

    async fn capture(&self, when: Capture, memory: &Memory, ctx: Context) -> Result<(), BoxError> {
        if self.surroundings.is_live() {
            self.real.capture(when, memory, ctx).await
        } else {
            Ok(())
        }
    }
}
