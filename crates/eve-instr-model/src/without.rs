//! Which parts of an agent a name or a path leaves out.

use crate::{Agent, AgentBuilder, Source, memory::MemorySlot, path_in_agent};

/// Names or paths to leave out of an agent, as [`AgentBuilder::without`] reads them.
#[derive(Clone, Copy)]
pub struct ExcludedSources<'a> {
    pub(crate) names: &'a [String],
    pub(crate) parts: &'a AgentBuilder,
}

impl<'a> ExcludedSources<'a> {
    /// The parts of `agent` that `names` leave out.
    pub fn new(names: &'a [String], agent: &'a Agent) -> Self {
        Self { names, parts: &agent.parts }
    }

    /// Whether the definition `source` is left out.
    pub fn source(self, source: &Source) -> bool {
        self.paths().any(|path| path == source.as_str())
    }

    /// Whether the static tool `name` is left out.
    pub fn tool(self, name: &str) -> bool {
        self.named(name, self.parts.tool_sources.get(name))
    }

    /// Whether the static skill `name` is left out. Reports call it `skills/NAME`, so that counts too.
    pub fn skill(self, name: &str) -> bool {
        self.named(name, self.parts.skill_sources.get(name))
            || self.paths().any(|it| it.trim_end_matches('/').strip_prefix("skills/") == Some(name))
    }

    /// Whether `slot` is left out.
    pub fn slot(self, slot: &MemorySlot) -> bool {
        self.named(&slot.name, Some(&slot.source))
    }

    /// Whether a part is left out by its `name` or by its `source`.
    fn named(self, name: &str, source: Option<&Source>) -> bool {
        self.paths().any(|path| path == name) || source.is_some_and(|it| self.source(it))
    }

    fn paths(self) -> impl Iterator<Item = &'a str> {
        self.names.iter().map(move |name| match self.is_source(name) {
            true => name.as_str(),
            false => path_in_agent(name.trim_start_matches("./")),
        })
    }

    fn is_source(self, name: &str) -> bool {
        self.parts.sources().any(|source| source.as_str() == name)
    }
}
