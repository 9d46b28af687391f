//! The definitions that are modules, in the form that a manifest stores.

use eve_instr_model::View;
use serde::{Deserialize, Serialize};

/// The tokens that a session may use before someone must approve more.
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
    /// Whether the session has reached a token limit since its last approval.
    pub fn are_reached_in(&self, view: &View) -> bool {
        let used = view.usage_since_approval;
        self.input_tokens.is_some_and(|limit| used.input >= limit)
            || self.output_tokens.is_some_and(|limit| used.output >= limit)
    }
}

/// Which parts of a memory slot are defined, and which of them are code.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MemoryParts {
    /// The slot's description for the model.
    pub description: Option<String>,
    /// The options of `fileMemory`, if that is the provider. The provider's own handlers take
    /// precedence.
    pub file: Option<FileMemoryOptions>,
    /// Whether the provider has code that recalls.
    pub recalls: bool,
    /// Whether the provider has code that captures a completed turn.
    pub captures_turns: bool,
    /// Whether the provider has code that captures history before a summary.
    pub captures_compactions: bool,
    /// Whether the provider has code that gives tools.
    pub has_tools: bool,
}

/// The options of `fileMemory`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileMemoryOptions {
    /// The most characters that may be recalled.
    pub max_characters: Option<usize>,
    /// Where the memory's documents are kept.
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
