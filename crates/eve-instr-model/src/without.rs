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
        self.named("tools/", name)
    }

    /// Whether the static skill `name` is left out.
    pub fn skill(self, name: &str) -> bool {
        self.named("skills/", name)
    }

    /// Whether `slot` is left out.
    pub fn slot(self, slot: &MemorySlot) -> bool {
        self.source(&slot.source) || self.named("memory/", &slot.name)
    }

    /// Whether `name` is excluded, either directly or by a path in `folder` whose stem is `name`.
    /// The path of a definition names only that definition.
    fn named(self, folder: &str, name: &str) -> bool {
        let stem = |path: &'a str| path.strip_prefix(folder)?.split(['.', '/']).next();
        self.paths().any(|path| path == name || (stem(path) == Some(name) && !self.is_source(path)))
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
