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
    let once = escaped(secret);
    // A tool's text is often JSON itself, in which the value is escaped twice.
    let forms = [&*escaped(&once), &once];
    let json = serde_json::to_string(data).ok()?;
    forms.iter().find(|form| json.contains(**form))?;
    serde_json::from_str(&redact_json(&json, &forms)).ok()
}

/// This reads the text, since a `Value` cannot hold a lone surrogate or very deep nesting.
fn redact_json(json: &str, forms: &[&str]) -> String {
    let (mut redacted, mut rest, mut is_in_string) = (String::new(), json, false);
    while let Some(first) = rest.chars().next() {
        // An escape or a number is passed as a whole, so that a match cannot cut it.
        let length = match first {
            '\\' if rest.starts_with("\\u") => 6,
            '\\' => 2,
            '-' | '0'..='9' if !is_in_string => {
                rest.find(|next| !"0123456789+-.eE".contains(next)).unwrap_or(rest.len())
            }
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at_checked(length).unwrap_or((rest, ""));
        rest = match forms.iter().find_map(|form| rest.strip_prefix(form)) {
            Some(after_secret) if is_in_string => {
                redacted += MARK;
                after_secret
            }
            _ if forms.contains(&token) => {
                redacted.extend(["\"", MARK, "\""]);
                after
            }
            _ => {
                is_in_string ^= first == '"';
                redacted += token;
                after
            }
        };
    }
    redacted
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::JsonText;

    #[test]
    fn any_json_loses_its_secrets_and_nothing_else() {
        let mut secrets = Secrets::default();
        secrets.insert("token", "not-a-token");
        secrets.insert("pin", "73519264");
        let deep = format!(r#"{}"@"{}"#, "[".repeat(200), "]".repeat(200));
        for shape in [r#"{"z":"\ud83d","a":"é @","@":1e999}"#, r#"["\not-a-token","\"@"]"#, &deep]
        {
            let json = JsonText::parse(shape.replace('@', "not-a-token")).unwrap();
            assert_eq!(secrets.redact(json).as_str(), shape.replace('@', MARK));
        }
        let numbers = JsonText::parse("[73519264,735192640]").unwrap();
        assert_eq!(secrets.redact(numbers).as_str(), r#"["[secret]",735192640]"#);
    }
}
