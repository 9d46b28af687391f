//! Who shares a memory.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    BoxError, Caller,
    limits::{SCOPE_PART_BYTES, SCOPE_PARTS},
};

/// Says whose a memory is. A string, or an array of them, converts into one.
///
/// Make it only of what the program vouches for, such as the caller, and never of what a model or a
/// user wrote. No scope reaches beyond its tenant.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MemoryScope {
    /// Keeps apart memories that have the same value. The default is the slot's name, which the first
    /// agent to use it in a store claims for itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Who shares the memory.
    pub value: ScopeValue,
}

/// The value of a [`MemoryScope`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ScopeValue {
    /// One string.
    Text(String),
    /// Several, such as a team and one of its members.
    Tuple(Vec<String>),
}

impl ScopeValue {
    /// The value's strings.
    pub fn parts(&self) -> &[String] {
        match self {
            Self::Text(text) => std::slice::from_ref(text),
            Self::Tuple(parts) => parts,
        }
    }
}

impl MemoryScope {
    /// The scope of one caller, as eve's `byPrincipal` gives it. Anonymous callers have none, and
    /// nor has a blank id, which many would share.
    pub fn of(caller: &Caller) -> Option<Self> {
        let Caller { principal_id, principal_type, authenticator, .. } = caller;
        match principal_type.as_str() {
            "anonymous" | "runtime" => None,
            _ if principal_id.trim().is_empty() => None,
            _ => {
                Some(json!([principal_type, authenticator, null, principal_id]).to_string().into())
            }
        }
    }

    /// The caller's id in one part of a scope, if the part is what [`of`](Self::of) and `byPrincipal` give.
    pub fn principal_in(part: &str) -> Option<String> {
        type Principal = (String, Option<String>, Option<String>, String);
        serde_json::from_str::<Principal>(part).ok().map(|(.., principal_id)| principal_id)
    }

    /// Sets the namespace. Slots with the same namespace and value share one memory.
    #[must_use]
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Refuses a scope that is too large, or has a blank part, as a missing id would give.
    pub fn validate(&self) -> Result<(), BoxError> {
        let parts = self.value.parts();
        if !(1..=SCOPE_PARTS).contains(&parts.len()) {
            return Err(format!("a memory scope must have 1 to {SCOPE_PARTS} parts").into());
        }
        let is_illegal = |part: &String| part.trim().is_empty() || part.len() > SCOPE_PART_BYTES;
        if parts.iter().chain(&self.namespace).any(is_illegal) {
            return Err(format!(
                "a memory's namespace and each part of its scope must have text, and at most \
                 {SCOPE_PART_BYTES} bytes; give no scope to turn the slot off"
            )
            .into());
        }
        Ok(())
    }
}

impl From<ScopeValue> for MemoryScope {
    fn from(value: ScopeValue) -> Self {
        Self { namespace: None, value }
    }
}

impl From<String> for MemoryScope {
    fn from(text: String) -> Self {
        ScopeValue::Text(text).into()
    }
}

impl From<&str> for MemoryScope {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl<const N: usize> From<[&str; N]> for MemoryScope {
    fn from(parts: [&str; N]) -> Self {
        ScopeValue::Tuple(parts.map(String::from).into()).into()
    }
}
