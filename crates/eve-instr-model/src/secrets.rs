//! Secrets that one turn's code may read, and that must never be stored.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// The minimum bytes in a secret. A shorter secret is refused, since it looks like ordinary text.
const SHORTEST: usize = 4;
/// A secret shorter than this is redacted only as a whole word, since it can occur inside ordinary words.
const SHORTEST_WITHIN_WORDS: usize = 8;
pub(crate) const MARK: &str = "[secret]";

/// A turn's secrets by name. It cannot be serialized, and `Debug` shows only the names.
#[derive(Clone, Default, PartialEq, Eq)]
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

    /// Whether every secret is long enough to be redacted. An empty secret passes, as it has nothing to hide.
    pub fn can_be_redacted(&self) -> bool {
        self.iter().all(|(_, value)| value.is_empty() || value.len() >= SHORTEST)
    }

    /// Whether `character` continues a word, for text that is redacted only as a whole word. Only ASCII
    /// does, since some scripts put no space between words.
    #[doc(hidden)]
    pub fn is_in_word(character: char) -> bool {
        character.is_ascii_alphanumeric() || character == '_'
    }

    /// Whether stored `text` may have had a secret redacted.
    pub fn is_marked(text: &str) -> bool {
        text.contains(MARK)
    }

    /// Returns `data` with each occurrence of a secret replaced by `[secret]`.
    pub fn redact<T: Serialize + DeserializeOwned>(&self, mut data: T) -> T {
        let mut secrets: Vec<_> = self.iter().map(|(_, value)| value).collect();
        secrets.retain(|secret| secret.len() >= SHORTEST);
        if secrets.is_empty() {
            return data;
        }
        // Longest first, since one secret may be a substring of another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let mut json = serde_json::to_string(&data).unwrap_or_default();
        for secret in secrets {
            // A whole value that equals the secret may be structure, such as an enum tag or a count. If the
            // result then fails to deserialize, only the occurrences within longer text are replaced.
            let redacted = [true, false].into_iter().find_map(|whole_values| {
                let redacted = redact_json(&json, secret, whole_values)?;
                Some((serde_json::from_str(&redacted).ok()?, redacted))
            });
            if let Some(redacted) = redacted {
                (data, json) = redacted;
            }
        }
        data
    }
}

/// Redacts `secret` in `json`, or returns `None` if it does not occur. Works on the text, since a `Value`
/// cannot hold a lone surrogate or very deep nesting.
fn redact_json(json: &str, secret: &str, whole_values: bool) -> Option<String> {
    let once = escaped(secret);
    // A tool's text is often JSON itself, in which case the secret is escaped twice.
    let forms = [&*escaped(&once), &once];
    forms.iter().find(|form| json.contains(**form))?;
    let (mut redacted, mut rest, mut is_in_string) = (String::new(), json, false);
    while let Some(first) = rest.chars().next() {
        // Consume an escape sequence or a number as one token, so that a match cannot split it.
        let length = match first {
            '\\' if rest.starts_with("\\u") => 6,
            '\\' => 2,
            '-' | '0'..='9' if !is_in_string => {
                rest.find(|next| !"0123456789+-.eE".contains(next)).unwrap_or(rest.len())
            }
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at_checked(length).unwrap_or((rest, ""));
        let is_whole = |after: &&str| redacted.ends_with('"') && after.starts_with('"');
        let after_secret = forms.iter().find_map(|form| rest.strip_prefix(form));
        rest = match after_secret.filter(|after| whole_values || !is_whole(after)) {
            Some(after_secret)
                if is_in_string && is_real_match(secret, &redacted, after_secret) =>
            {
                redacted += MARK;
                after_secret
            }
            _ if whole_values && forms.contains(&token) => {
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
    Some(redacted)
}

/// Whether a match of `secret` between the JSON texts `before` and `after` is real, not a coincidence.
fn is_real_match(secret: &str, before: &str, after: &str) -> bool {
    let follows_word = match before.as_bytes() {
        [.., b'\\', _] | [.., b'\\', b'u', _, _, _, _] => false,
        _ => before.ends_with(Secrets::is_in_word),
    };
    let is_whole_word = !follows_word && !after.starts_with(Secrets::is_in_word);
    let is_field_name =
        after.starts_with("\":") && secret.bytes().all(|byte| byte.is_ascii_lowercase());
    !is_field_name && (is_whole_word || secret.len() >= SHORTEST_WITHIN_WORDS)
}

/// `text` escaped for a JSON string, without the surrounding quotes.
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
    use crate::{JsonText, ToolOutput};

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

    #[test]
    fn a_secret_that_equals_a_tag_or_a_count_is_still_redacted_in_text() {
        let mut secrets = Secrets::default();
        secrets.insert("password", "system");
        secrets.insert("pin", "7351");
        let entry = (crate::Role::System, 7351, "Use system and 7351.".to_owned());
        assert_eq!(
            secrets.redact(entry),
            (crate::Role::System, 7351, "Use @ and @.".replace('@', MARK))
        );
    }

    #[test]
    fn a_short_secret_is_redacted_as_a_word_and_not_as_the_name_of_a_field() {
        let mut secrets = Secrets::default();
        secrets.insert("pin", "7351");
        secrets.insert("password", "text");
        let said =
            concat!("7351, 是7351。\n7351\u{1}7351 ", r#"{"a":"\n7351"} text; 173510 texts"#);
        let told = secrets.redact(ToolOutput::ok(said));
        let expected = concat!("@, 是@。\n@\u{1}@ ", r#"{"a":"\n@"} @; 173510 texts"#);
        assert_eq!(*told.text, expected.replace('@', MARK));
    }
}
