//! Who shares a memory.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    BoxError, Caller, is_blank,
    limits::{SCOPE_PART_BYTES, SCOPE_PARTS},
    secrets::MARK,
};

/// Identifies who shares a memory. A string, or an array of strings, converts into a scope.
///
/// Build a scope only from trusted data, such as the caller, and never from text that a model or a user
/// wrote. A scope is never shared across tenants.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MemoryScope {
    /// Separates memories that have the same `value`. The default is the slot's name, which is then reserved
    /// for the first agent that uses it in a store.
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
    /// Several strings, such as a team and one of its members.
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
    /// The scope of one caller, the same as eve's `byPrincipal`. `None` for an `anonymous` or `runtime`
    /// caller, and for a blank id, which many callers would share.
    pub fn of(caller: &Caller) -> Option<Self> {
        let Caller { principal_id, principal_type, authenticator, .. } = caller;
        match principal_type.as_str() {
            "anonymous" | "runtime" => None,
            _ if is_blank(principal_id) => None,
            _ => {
                Some(json!([principal_type, authenticator, null, principal_id]).to_string().into())
            }
        }
    }

    /// Extracts the caller's id from a scope part that was made by [`of`](Self::of) or `byPrincipal`.
    pub fn principal_in(part: &str) -> Option<String> {
        type Principal = (String, Option<String>, Option<String>, String);
        serde_json::from_str::<Principal>(part).ok().map(|(.., principal_id)| principal_id)
    }

    /// Sets the namespace. Slots with the same namespace and value share one memory.
    #[must_use]
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Rejects a scope that is too large, or has a blank part or a redacted secret. Callers who differ
    /// would share such a scope.
    pub fn validate(&self) -> Result<(), BoxError> {
        let parts = self.value.parts();
        if !(1..=SCOPE_PARTS).contains(&parts.len()) {
            return Err(format!("a memory scope must have 1 to {SCOPE_PARTS} parts").into());
        }
        let is_illegal = |part: &String| is_blank(part) || part.len() > SCOPE_PART_BYTES;
        if parts.iter().chain(&self.namespace).any(is_illegal) {
            return Err(format!(
                "a memory's namespace and each part of its scope must have text, and at most \
                 {SCOPE_PART_BYTES} bytes; give no scope to turn the slot off"
            )
            .into());
        }
        if parts.iter().chain(&self.namespace).any(|part| part.contains(MARK)) {
            return Err(
                "a memory's scope is stored, so it cannot hold a secret; use the caller's id"
                    .into(),
            );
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
