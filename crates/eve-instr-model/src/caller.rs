//! A turn's caller and channel. The embedding program supplies both, and they are trusted as given.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An authenticated party.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Caller {
    /// The caller's id.
    pub principal_id: String,
    /// The kind of caller, such as `user` or `service`.
    pub principal_type: String,
    /// The name of the mechanism that authenticated the caller.
    pub authenticator: String,
    /// Facts for resolvers to use, such as a plan or a region.
    pub attributes: BTreeMap<String, Value>,
}

impl Caller {
    /// A user whom the embedding program has authenticated.
    pub fn new(principal_id: impl Into<String>) -> Self {
        Self {
            principal_id: principal_id.into(),
            principal_type: "user".into(),
            authenticator: "app".into(),
            attributes: BTreeMap::new(),
        }
    }

    /// Sets one attribute.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.attributes.insert(name.into(), value.into());
        self
    }

    /// An attribute, if it is there and is a string.
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.get(name)?.as_str()
    }
}

/// The channel by which a turn's input arrived.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Channel {
    /// Its kind, such as `http` or `slack`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Any other details that the embedding program has about the channel.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<String, Value>,
}

impl Channel {
    /// Whether nothing is known of the channel.
    pub(crate) fn is_unknown(&self) -> bool {
        self.kind.is_none() && self.metadata.is_empty()
    }
}
