//! A past model call.

use std::sync::Arc;

use eve_instr_model::{ModelProfile, Prompt, Timestamp, Usage};
use serde::{Deserialize, Serialize};

use super::CacheBreak;

/// One past call, and how it compares with the ordinary call before it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallReport {
    /// Its number in the session, from 1.
    pub number: u64,
    /// The latest turn that had begun.
    pub turn: u64,
    /// When it was made.
    pub at: Timestamp,
    /// The model's id.
    pub model: String,
    /// Whether it asked for a summary.
    pub is_summary: bool,
    /// Our estimate of its prompt.
    pub estimated_tokens: u64,
    /// What the provider counted, cached tokens included.
    pub usage: Option<Usage>,
    /// Why it gave nothing of use, if it did not.
    pub failure: Option<String>,
    /// The share of the previous prompt, from 0 to 1, with which this one begins. A first call and
    /// a summary call have none.
    pub prefix_kept: Option<f64>,
    /// Each change that kept the share below 1, in prompt order.
    pub breaks: Vec<CacheBreak>,
}

/// Exactly what a past call was given.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PastCall {
    /// The prompt.
    pub prompt: Prompt,
    /// The model and its parameters.
    pub model: Arc<ModelProfile>,
}
