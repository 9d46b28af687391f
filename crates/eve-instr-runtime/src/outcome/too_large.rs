//! A prompt that cannot be made to fit the window.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Why a prompt cannot be made to fit the context window. No history was summarised in the attempt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PromptTooLarge {
    /// What is too large.
    pub cause: TooLargeCause,
    /// The smallest size that the prompt could be reduced to, in tokens.
    pub tokens: u64,
    /// The window that applies.
    pub window: u64,
    /// The largest of the agent's own texts and tools in the prompt.
    pub largest: Vec<SourceSize>,
}

/// What keeps a prompt from fitting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TooLargeCause {
    /// System text, tools and instructions leave no room for any input.
    Agent,
    /// The input is too large, even with no history.
    Input,
    /// The turn's input and the skills that it loaded are too large together.
    Turn,
    /// Older history would have to be summarised, and that failed.
    History,
}

/// How much of the window one source takes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceSize {
    /// A definition's name, or `tool NAME`.
    pub source: String,
    /// The source's estimated size in tokens.
    pub tokens: u64,
}

impl SourceSize {
    /// Creates a size for a source that is in no local prompt, such as a tool that only eve has.
    pub fn new(source: impl Into<String>, tokens: u64) -> Self {
        Self { source: source.into(), tokens }
    }

    pub(super) fn list(sizes: &[Self]) -> String {
        let item = |Self { source, tokens }: &Self| format!("{source}, {tokens} tokens");
        sizes.iter().map(item).collect::<Vec<_>>().join("; ")
    }
}

impl fmt::Display for PromptTooLarge {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cause, tokens, window, largest } = self;
        let (what, advice) = match cause {
            TooLargeCause::Agent => (
                "system text, instructions and tools leave no room",
                format!("shorten the largest ({})", SourceSize::list(largest)),
            ),
            TooLargeCause::Input => (
                "the input is too long for the model, and history is untouched",
                "send less at a time".into(),
            ),
            TooLargeCause::Turn => (
                "this turn's input and skills are too long together",
                "send a new message, and they can be summarised".into(),
            ),
            TooLargeCause::History => (
                "the history is too long for the model, and could not be summarised",
                "send again, or compact the session, once the summariser works".into(),
            ),
        };
        write!(
            formatter,
            "{what}: the prompt needs about {tokens} tokens, and the window has {window}; {advice}"
        )
    }
}

impl std::error::Error for PromptTooLarge {}
