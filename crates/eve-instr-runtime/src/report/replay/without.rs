//! The sources that a replay leaves out.

use eve_instr_model::{Agent, Source, memory::MemorySlot, path_in_agent};

/// The paths and names in `ReplayOptions::without`, as the user typed them.
#[derive(Clone, Copy)]
pub(super) struct ExcludedSources<'a>(pub(super) &'a [String]);

impl<'a> ExcludedSources<'a> {
    pub(super) fn source(self, source: &Source) -> bool {
        self.paths().any(|path| path == source.as_str())
    }

    pub(super) fn tool(self, name: &str) -> bool {
        self.named("tools/", name)
    }

    pub(super) fn skill(self, name: &str) -> bool {
        self.named("skills/", name)
    }

    pub(super) fn slot(self, slot: &MemorySlot) -> bool {
        self.source(&slot.source) || self.named("memory/", &slot.name)
    }

    pub(super) fn affects_skills(self, agent: &Agent) -> bool {
        agent.skills().iter().any(|skill| self.skill(&skill.name))
            || agent.dynamic_skills().iter().any(|skills| self.source(skills.source()))
    }

    pub(super) fn affects(self, agent: &Agent) -> bool {
        self.affects_skills(agent)
            || agent.definitions().iter().any(|definition| self.source(&definition.source))
            || agent.tools().iter().any(|tool| self.tool(&tool.spec().name))
            || agent.dynamic_tools().iter().any(|tools| self.source(tools.source()))
            || agent.memory().iter().any(|slot| self.slot(slot))
    }

    /// Whether `name` is excluded, either directly or by a path in `folder` whose stem is `name`.
    fn named(self, folder: &str, name: &str) -> bool {
        let stem = |path: &'a str| path.strip_prefix(folder)?.split(['.', '/']).next();
        self.paths().any(|path| path == name || stem(path) == Some(name))
    }

    fn paths(self) -> impl Iterator<Item = &'a str> {
        self.0.iter().map(|path| path_in_agent(path.trim_start_matches("./")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_begin_with_the_agent_folder_in_any_letter_case() {
        for path in ["tools/pay.ts", "agent/tools/pay.ts", "./Agent/tools/pay.ts"] {
            assert!(ExcludedSources(&[path.to_owned()]).tool("pay"), "{path}");
        }
        assert!(!ExcludedSources(&["agents/tools/pay.ts".to_owned()]).tool("pay"));
    }
}
