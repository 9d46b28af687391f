//! What differs between two prompts or two agents, by source.

use std::{
    collections::{HashMap, HashSet},
    fmt,
};

use serde::{Deserialize, Serialize};

use crate::{Prompt, PromptPart};

/// Text that one source adds, changes or no longer gives.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// What sort of text it is.
    pub kind: ChangeKind,
    /// The definition, tool, skill or setting.
    pub source: String,
    /// What it was, unless it is new.
    pub before: Option<String>,
    /// What it becomes, unless it is removed.
    pub after: Option<String>,
}

/// What a [`Change`] is to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// The model, or another setting.
    Setting,
    /// A tool's description or schema.
    Tool,
    /// System text.
    System,
    /// Static user text, which reaches only new sessions.
    Seed,
    /// Text that is appended to history, where the earlier text stays.
    User,
    /// A skill's description, body or files.
    Skill,
    /// When a definition's code runs.
    Resolver,
    /// The source of a module.
    Code,
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Setting => "setting",
            Self::Tool => "tool",
            Self::System => "system",
            Self::Seed => "seed",
            Self::User => "user",
            Self::Skill => "skill",
            Self::Resolver => "resolver",
            Self::Code => "code",
        })
    }
}

impl Change {
    /// How the tools and system text of `new` differ from those of `old`.
    pub fn between(old: &Prompt, new: &Prompt) -> Vec<Self> {
        let named = |part: PromptPart| (part.label(), part.text);
        let mut changes = Vec::new();
        if old.tools.digest() != new.tools.digest() {
            let tools = |prompt: &Prompt| {
                prompt.tools.specs().iter().map(PromptPart::of_tool).map(named).collect()
            };
            changes.extend(Self::among_ordered(ChangeKind::Tool, tools(old), tools(new)));
        }
        if old.system != new.system {
            let system = |prompt: &Prompt| {
                prompt.system.parts().iter().map(PromptPart::of_system).map(named).collect()
            };
            changes.extend(Self::among_ordered(ChangeKind::System, system(old), system(new)));
        }
        changes
    }

    /// How two lists of texts differ, each under the name of its source. Removals come last.
    pub fn among(
        kind: ChangeKind,
        old: Vec<(String, String)>,
        new: Vec<(String, String)>,
    ) -> Vec<Self> {
        let order = names(&old);
        let mut old: HashMap<_, _> = old.into_iter().collect();
        let mut changes = Vec::new();
        for (source, after) in new {
            let before = old.remove(&source);
            if before.as_ref() != Some(&after) {
                changes.push(Self { kind, source, before, after: Some(after) });
            }
        }
        for source in order {
            if let Some(before) = old.remove(&source) {
                changes.push(Self { kind, source, before: Some(before), after: None });
            }
        }
        changes
    }

    /// Like [`Change::among`], with one more change if what both lists have is in another order.
    pub(super) fn among_ordered(
        kind: ChangeKind,
        old: Vec<(String, String)>,
        new: Vec<(String, String)>,
    ) -> Vec<Self> {
        let (old_names, new_names) = (names(&old), names(&new));
        let (before, after) = (also_in(&old_names, &new_names), also_in(&new_names, &old_names));
        let mut changes = Self::among(kind, old, new);
        if before != after {
            let (before, after) = (Some(before.join("\n")), Some(after.join("\n")));
            changes.push(Self { kind, source: "(order)".into(), before, after });
        }
        changes
    }

    /// `added`, `changed` or `removed`.
    pub fn verb(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        }
    }
}

fn names(texts: &[(String, String)]) -> Vec<String> {
    texts.iter().map(|(name, _)| name.clone()).collect()
}

fn also_in(items: &[String], others: &[String]) -> Vec<String> {
    let others: HashSet<_> = others.iter().collect();
    items.iter().filter(|item| others.contains(item)).cloned().collect()
}
