//! The time, model profile and token usage that are recorded with a model call.

use std::{collections::BTreeMap, ops::AddAssign};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Milliseconds since the Unix epoch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

/// The model id and parameters that are stored so that a request can be rebuilt. Never holds an API key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelProfile {
    /// The model as its user named it, which resolvers see as `ctx.model.id`.
    pub id: String,
    /// Any other settings that the model's client needs to rebuild the same request.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, Value>,
}

impl ModelProfile {
    /// The id that is stored when neither the program nor the agent names a model.
    pub const UNNAMED: &str = "unnamed";

    /// A profile with no parameters.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), parameters: BTreeMap::new() }
    }
}

/// Tokens as the provider counted them, with the same meaning for every provider.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    /// The tokens of the whole prompt, cached or not.
    pub input: u64,
    /// The tokens of the reply.
    pub output: u64,
    /// The prompt tokens that were read from the provider's cache, if reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<u64>,
    /// The prompt tokens that were written to the provider's cache, if reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<u64>,
}

impl Usage {
    /// These counts, with `input` raised to at least the cached tokens, which some servers leave out of it.
    /// Usage is made consistent as it comes from a model or is deserialized, so readers need not call this.
    pub fn consistent(self) -> Self {
        let cached = self.cache_read.unwrap_or(0).saturating_add(self.cache_write.unwrap_or(0));
        Self { input: self.input.max(cached), ..self }
    }

    /// Splits the input tokens, in prompt order: read from the cache, written to the cache, and plain.
    pub fn input_by_kind(self) -> [Self; 3] {
        let read = self.cache_read.unwrap_or(0);
        let rest = self.consistent().input - read;
        let written = self.cache_write.unwrap_or(0).min(rest);
        [
            Self { input: read, cache_read: Some(read), ..Self::default() },
            Self { input: written, cache_write: Some(written), ..Self::default() },
            Self { input: rest - written, ..Self::default() },
        ]
    }
}

/// Makes the counts [`consistent`](Usage::consistent), since older journals hold them as a server gave them.
impl<'de> Deserialize<'de> for Usage {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(remote = "Usage")]
        struct Stored {
            input: u64,
            output: u64,
            cache_read: Option<u64>,
            cache_write: Option<u64>,
        }

        Stored::deserialize(deserializer).map(Self::consistent)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        let sum = |left: Option<u64>, right: Option<u64>| match (left, right) {
            (Some(left), Some(right)) => Some(left.saturating_add(right)),
            _ => left.or(right),
        };
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
        self.cache_read = sum(self.cache_read, more.cache_read);
        self.cache_write = sum(self.cache_write, more.cache_write);
    }
}
