//! Values that one turn's code may read, and that nothing may keep.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};

/// A shorter value is not looked for in text, since it would match ordinary words.
const SHORTEST_REDACTED: usize = 8;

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
        if values.is_empty() {
            return data;
        }
        // One secret may be a part of another.
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        let Ok(original) = serde_json::to_string(&data) else { return data };
        let mut json = original.clone();
        for value in values {
            // A tool's text is often JSON itself, in which the value is escaped twice.
            let once = escaped(value);
            json = json.replace(&escaped(&once), "[secret]").replace(&once, "[secret]");
        }
        if json == original { data } else { serde_json::from_str(&json).unwrap_or(data) }
    }
}

/// `text` as it stands within a JSON string.
fn escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.iter().map(|(name, _)| name)).finish()
    }
}
