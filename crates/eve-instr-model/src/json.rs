//! JSON text whose bytes do not depend on whether serde_json's `preserve_order` feature is enabled.

use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, value::RawValue};

use crate::json_tree::Json;

/// Valid JSON, kept byte for byte: a schema keeps its author's field order in every request.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JsonText(Arc<RawValue>);

impl JsonText {
    /// Checks that `text` is JSON, and keeps it as it is.
    pub fn parse(text: impl Into<String>) -> serde_json::Result<Self> {
        RawValue::from_string(text.into()).map(|raw| Self(raw.into()))
    }

    /// `value` as one line of JSON Lines, with its `\n`. Unicode's other line breaks are escaped,
    /// since readers such as Node's `readline` split lines at them.
    pub fn line(value: &impl Serialize) -> serde_json::Result<String> {
        // Strings escape `\n` and `\r`, so a raw one is whitespace from a `JsonText`, and safe to replace.
        let mut line = serde_json::to_string(value)?;
        for (raw, escape) in [
            ('\n', " "),
            ('\r', " "),
            ('\u{85}', r"\u0085"),
            ('\u{2028}', r"\u2028"),
            ('\u{2029}', r"\u2029"),
        ] {
            if line.contains(raw) {
                line = line.replace(raw, escape);
            }
        }
        Ok(line + "\n")
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// Deep-merges `stronger` over `weaker`. Objects are merged field by field, so that a privacy setting
    /// that only `weaker` has is not lost. An object that gives another `type` replaces the weaker one.
    pub fn laid_over(stronger: Option<Self>, weaker: &Option<Self>) -> Option<Self> {
        let (Some(top), Some(base)) = (&stronger, weaker) else {
            return stronger.or_else(|| weaker.clone());
        };
        let mut merged = Json::read(base.as_str());
        merged.merge_as(Json::read(top.as_str()), false);
        Some(serde_json::json!(merged).into())
    }
}

/// Writes canonical JSON: sorted keys, no spaces, and `1.0` as `1`.
impl From<Value> for JsonText {
    fn from(value: Value) -> Self {
        let raw = serde_json::value::to_raw_value(&SortedKeysJson(&value));
        Self(raw.expect("a JSON value always serializes").into())
    }
}

impl PartialEq for JsonText {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for JsonText {}

struct SortedKeysJson<'a>(&'a Value);

impl Serialize for SortedKeysJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;
        match self.0 {
            Value::Array(items) => serializer.collect_seq(items.iter().map(SortedKeysJson)),
            Value::Object(fields) => {
                let mut fields: Vec<_> = fields.iter().collect();
                fields.sort_by_key(|(name, _)| *name);
                serializer
                    .collect_map(fields.into_iter().map(|(name, v)| (name, SortedKeysJson(v))))
            }
            other => match other.as_f64() {
                Some(number) if number.fract() == 0.0 && number.abs() < EXACT_INTEGERS => {
                    serializer.serialize_i64(number as i64)
                }
                _ => other.serialize(serializer),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_one_line_break_and_keeps_its_value() {
        let json = JsonText::parse("[\r\n\"a\u{85}\u{2028}\u{2029}\\n\"]").unwrap();
        assert_eq!(JsonText::line(&json).unwrap(), "[  \"a\\u0085\\u2028\\u2029\\n\"]\n");
    }

    #[test]
    fn layers_merge_by_field_unless_the_type_differs() {
        let json = |text| JsonText::parse(text).ok();
        let base = json(r#"{"zdr": true, "thinking": {"type": "enabled", "budget": 9}}"#);
        for (top, merged) in [
            (r#"{"thinking":{"type":"off"}}"#, r#"{"thinking":{"type":"off"},"zdr":true}"#),
            (
                r#"{"type":"new"}"#,
                r#"{"thinking":{"budget":9,"type":"enabled"},"type":"new","zdr":true}"#,
            ),
            (
                r#"{"thinking":{"budget":1.0}}"#,
                r#"{"thinking":{"budget":1,"type":"enabled"},"zdr":true}"#,
            ),
        ] {
            assert_eq!(JsonText::laid_over(json(top), &base), json(merged));
        }
    }

    #[test]
    fn values_are_canonical_and_text_is_verbatim() {
        let text = r#"{"b": [1.0, -0.0, 1.5], "a": {"z": null, "y": 18446744073709551615}}"#;
        let value: Value = serde_json::from_str(text).unwrap();
        let canonical = r#"{"a":{"y":18446744073709551615,"z":null},"b":[1,0,1.5]}"#;
        assert_eq!(JsonText::from(value).as_str(), canonical);
        assert_eq!(JsonText::parse(text).unwrap().as_str(), text);
    }
}
