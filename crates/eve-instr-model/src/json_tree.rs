//! An editable JSON tree that keeps key order, with or without serde_json's `preserve_order` feature.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::JsonText;

pub type JsonFields = IndexMap<String, Json>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Json {
    Object(JsonFields),
    Array(Vec<Json>),
    Scalar(Value),
}

pub const NULL: Json = Json::Scalar(Value::Null);

impl Json {
    /// Parses `text`. Returns null if it is nested too deeply to parse.
    pub fn read(text: &str) -> Self {
        serde_json::from_str(text).unwrap_or(NULL)
    }

    pub fn scalar(value: impl Into<Value>) -> Self {
        Self::Scalar(value.into())
    }

    pub fn object<const N: usize>(fields: [(&str, Self); N]) -> Self {
        Self::Object(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    /// Nests `self` under a dotted path: `a.b` gives `{"a": {"b": self}}`.
    pub fn under(self, path: &str) -> Self {
        path.rsplit('.').fold(self, |inner, name| Self::object([(name, inner)]))
    }

    pub fn get(&self, name: &str) -> Option<&Self> {
        match self {
            Self::Object(fields) => fields.get(name).filter(|value| **value != NULL),
            _ => None,
        }
    }

    /// The value at a path such as `gateway.only`.
    pub fn at(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, Self::get)
    }

    pub fn fields(&self) -> impl Iterator<Item = (&String, &Self)> {
        match self {
            Self::Object(fields) => fields.iter(),
            _ => Default::default(),
        }
    }

    pub fn items(&self) -> &[Self] {
        match self {
            Self::Array(items) => items,
            _ => &[],
        }
    }

    /// The items of the array at `path`. Empty if there is no such array.
    pub fn items_at(&self, path: &str) -> &[Self] {
        self.at(path).map(Self::items).unwrap_or_default()
    }

    pub fn value(&self) -> &Value {
        match self {
            Self::Scalar(value) => value,
            _ => &Value::Null,
        }
    }

    /// Merges `patch` into `self`, recursively. An object is replaced whole if the patch gives a `type` that
    /// the object lacks. Stored calls are rebuilt through this, so its results must not change.
    pub fn merge(&mut self, patch: Self) {
        self.merge_as(patch, true);
    }

    /// Like [`merge`](Self::merge). Unless `replaces_untyped`, an object with no `type` keeps its fields.
    pub(crate) fn merge_as(&mut self, patch: Self, replaces_untyped: bool) {
        let differs = |kind| self.get("type").map_or(replaces_untyped, |own| own != kind);
        let is_other = patch.get("type").is_some_and(differs);
        match (self, patch) {
            (Self::Object(fields), Self::Object(more)) if !is_other => {
                for (name, value) in more {
                    fields.entry(name).or_insert(NULL).merge_as(value, replaces_untyped);
                }
            }
            (this, patch) => *this = patch,
        }
    }

    pub fn to_text(&self) -> JsonText {
        serde_json::to_string(self).and_then(JsonText::parse).expect("a tree always serializes")
    }
}
