//! Values that one turn's code may read, and that nothing may keep.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// A shorter value is not looked for in text, since it would match ordinary words.
const SHORTEST_REDACTED: usize = 8;
const MARK: &str = "[secret]";

/// A turn's secrets by name. It cannot be serialized, and `Debug` shows only the names.
#[derive(Clone, Default)]
pub struct Secrets(Option<Arc<BTreeMap<String, String>>>);

impl Secrets {
    /// Sets one secret.
    pub fn insert(&mut self, name: impl Into<String>, value: impl Into<String>) {
        Arc::make_mut(self.0.get_or_insert_default()).insert(name.into(), value.into());
    }

    /// The names with their values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|all| all.iter()).map(|(name, value)| (&**name, &**value))
    }

    /// `data` with `[secret]` in place of each secret that its text quotes.
    pub fn redact<T: Serialize + DeserializeOwned>(&self, data: T) -> T {
        let mut values: Vec<_> = self.iter().map(|(_, value)| value).collect();
        values.retain(|value| value.len() >= SHORTEST_REDACTED);
        // One secret may be a part of another.
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        values.into_iter().fold(data, |data, secret| without(&data, secret).unwrap_or(data))
    }
}

/// `None` if `data` does not quote `secret`, or if the match is a part of its type, such as a tag.
fn without<T: Serialize + DeserializeOwned>(data: &T, secret: &str) -> Option<T> {
    // A tool's text is often JSON itself, in which the value is escaped.
    let forms = [&*escaped(secret), secret];
    let json = serde_json::to_string(data).ok()?;
    forms.iter().find(|form| json.contains(&escaped(form)))?;
    let value = redact_value(serde_json::from_str(&json).ok()?, &forms);
    serde_json::from_str(&value.to_string()).ok()
}

fn redact_value(value: Value, forms: &[&str]) -> Value {
    let redact = |text| forms.iter().fold(text, |text: String, form| text.replace(form, MARK));
    match value {
        Value::String(text) => redact(text).into(),
        Value::Number(number) if forms.contains(&&*number.to_string()) => MARK.into(),
        Value::Array(items) => items.into_iter().map(|item| redact_value(item, forms)).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, item)| (redact(key), redact_value(item, forms))).collect()
        }
        other => other,
    }
}

/// `text` as it stands within a JSON string.
fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.iter().map(|(name, _)| name)).finish()
    }
}
