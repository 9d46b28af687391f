//! What a build learns of definitions that run in sessions, as a manifest stores it.

use eve_instr_model::View;
use serde::{Deserialize, Serialize};

/// What a session may use before someone must let it go on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UsageLimits {
    /// `limits.maxInputTokensPerSession`.
    pub input_tokens: Option<u64>,
    /// `limits.maxOutputTokensPerSession`.
    pub output_tokens: Option<u64>,
    /// Whether there is a `limits.sessionUsage`.
    pub has_function: bool,
}

impl UsageLimits {
    /// Whether a session has used one of the counts since it was last let go on.
    pub fn are_reached_in(&self, view: &View) -> bool {
        let used = view.usage_since_approval;
        self.input_tokens.is_some_and(|limit| used.input >= limit)
            || self.output_tokens.is_some_and(|limit| used.output >= limit)
    }
}

/// What a memory slot is made of.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MemoryParts {
    /// What the model is told that it is for.
    pub description: Option<String>,
    /// Its options, if its provider is `fileMemory`. The provider's own code comes before that.
    pub file: Option<FileMemoryOptions>,
    /// Whether the provider has code that recalls.
    pub recalls: bool,
    /// Whether it has code that captures a completed turn.
    pub captures_turns: bool,
    /// Whether it has code that captures what is about to be summarised.
    pub captures_compactions: bool,
    /// Whether it has code that gives tools.
    pub has_tools: bool,
}

/// The options of `fileMemory`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileMemoryOptions {
    /// The most that may be recalled.
    pub max_characters: Option<usize>,
    /// Where its documents are.
    pub backend: Backend,
}

/// Where `fileMemory` keeps its documents.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Backend {
    /// In the session store.
    Store,
    /// In the memory of this process, as `inMemory()` asks.
    Process,
    /// Wherever the module's own code puts them.
    Module,
}
