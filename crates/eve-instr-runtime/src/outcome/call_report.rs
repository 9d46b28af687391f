//! Reports on past model calls: their prompts, shared prefixes and token usage.

use std::sync::Arc;

use eve_instr_model::{
    Digest, Message, ModelProfile, Prompt, Source, Timestamp, Usage, journal::RecordedAgent,
};
use serde::{Deserialize, Serialize};

use super::CacheBreak;

/// One past call, and how it compares with the ordinary call before it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallReport {
    /// The call's number in the session, from 1.
    pub number: u64,
    /// The number of the latest turn that had begun.
    pub turn: u64,
    /// When the call was made.
    pub at: Timestamp,
    /// The model's id.
    pub model: String,
    /// The session's deployment at the time of the call, if known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployment: Option<Digest>,
    /// The principal id of the latest turn's caller.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    /// Whether the call asked for a summary.
    pub is_summary: bool,
    /// Whether a fork copied the call from another session.
    #[serde(default)]
    pub is_copy: bool,
    /// Set if eve made the call, and the session was imported from a recording.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded: Option<Arc<RecordedAgent>>,
    /// The runtime's estimate of the prompt's size in tokens.
    pub estimated_tokens: u64,
    /// The token usage that the provider reported, cached tokens included.
    pub usage: Option<Usage>,
    /// The token usage of earlier attempts of this call, which were retried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retried: Option<Usage>,
    /// The model's reply, if it was stored.
    #[serde(default)]
    pub reply: Option<Message>,
    /// Why the call failed, if it failed.
    pub failure: Option<String>,
    /// The fraction of the previous prompt, from 0 to 1, that is a prefix of this prompt. `None` for the
    /// first call and for a summary call.
    pub prefix_kept: Option<f64>,
    /// The changes that made `prefix_kept` less than 1, in prompt order.
    pub breaks: Vec<CacheBreak>,
    /// How many leading messages this prompt shares with the previous prompt.
    #[serde(default)]
    pub shared_messages: usize,
}

impl CallReport {
    /// The counts of the call and of its retried attempts.
    pub fn attempts(&self) -> impl Iterator<Item = Usage> {
        self.usage.into_iter().chain(self.retried)
    }

    /// The prompt's size in tokens: the provider's count, or the estimate if there is none.
    pub fn input_tokens(&self) -> u64 {
        self.usage.map_or(self.estimated_tokens, |usage| usage.input)
    }
}

/// The exact prompt and model of a past call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PastCall {
    /// The prompt that the model was given.
    pub prompt: Prompt,
    /// The model and its parameters.
    pub model: Arc<ModelProfile>,
    /// The definition that chose the model, if that is dynamic.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chosen_by: Option<Source>,
    /// The context window that applied. It is not recorded for a summary call, or in format 1.
    #[serde(default)]
    pub window: Option<u64>,
}

impl PastCall {
    pub(crate) fn new(prompt: Prompt, model: Arc<ModelProfile>) -> Self {
        Self { prompt, model, chosen_by: None, window: None }
    }
}

/// The prefix that a later prompt shares with an earlier prompt, which a provider can read from its cache.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Prefix {
    /// The estimated tokens ahead of the first change.
    pub kept: u64,
    /// The estimated tokens of the later prompt from the first change on.
    pub afresh: u64,
    /// How many messages both histories begin with.
    pub shared_messages: usize,
    /// Each change, in prompt order. There is none if the later prompt only adds to the earlier.
    pub breaks: Vec<CacheBreak>,
}

/// The total usage of several model calls.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Totals {
    /// The calls that the session made itself.
    pub calls: u64,
    /// The sum of the provider's counts for those calls.
    pub usage: Usage,
    /// How many of those calls have no count from the provider.
    pub uncounted: u64,
    /// The calls that a fork copied, which were paid for in the session that made them.
    pub copied: u64,
}

impl Totals {
    /// Adds up `calls`.
    pub fn of<'a>(calls: impl IntoIterator<Item = &'a CallReport>) -> Self {
        let mut totals = Self::default();
        for call in calls {
            totals.add(call);
        }
        totals
    }

    /// Adds one call, and returns whether its cost counts. A fork's copy is only added to `copied`.
    pub fn add(&mut self, call: &CallReport) -> bool {
        if call.is_copy {
            self.copied += 1;
            return false;
        }
        self.calls += 1;
        self.uncounted += u64::from(call.usage.is_none());
        call.attempts().for_each(|usage| self.usage += usage);
        true
    }

    /// The input tokens that were not read from a cache.
    pub fn uncached(&self) -> u64 {
        self.usage.input.saturating_sub(self.usage.cache_read.unwrap_or(0))
    }
}
