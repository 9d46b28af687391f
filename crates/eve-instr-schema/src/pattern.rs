//! Rewrites regexes that JavaScript accepts only without its `u` flag, so that JSON Schema accepts them.

use serde_json::{Value, json};

/// The regex syntax characters, which may be escaped anywhere in a pattern.
const SYNTAX: &str = r"^$\.*+?()[]{}|/";
/// How far to scan for a closing brace: longer than any `{n,m}` quantifier or `\p{…}` property escape.
const LONGEST_TOKEN: usize = 80;

/// Rewrites each `pattern` and each key of a `patternProperties` in `schema`, at any depth.
pub(super) fn make_strict(schema: &mut Value) {
    crate::edit_subschemas(schema, &|keywords| {
        if let Some(Value::String(pattern)) = keywords.get_mut("pattern") {
            *pattern = strict(pattern);
        }
        if let Some(Value::Object(by_pattern)) = keywords.get_mut("patternProperties") {
            for (pattern, schema) in std::mem::take(by_pattern) {
                let pattern = strict(&pattern);
                // Two spellings of one pattern both apply.
                let schema = match by_pattern.remove(&pattern) {
                    Some(other) => json!({ "allOf": [other, schema] }),
                    None => schema,
                };
                by_pattern.insert(pattern, schema);
            }
        }
    });
}

/// Escapes a `-` next to a class such as `\w`, a brace outside a quantifier and an unmatched `]`. Drops
/// needless escapes.
fn strict(pattern: &str) -> String {
    let is_class = |text: &str| {
        text.strip_prefix('\\').is_some_and(|rest| rest.starts_with(['d', 'D', 's', 'S', 'w', 'W']))
    };
    let (mut strict, mut rest) = (String::new(), pattern);
    let (mut in_brackets, mut follows_class) = (false, false);
    while let Some(first) = rest.chars().next() {
        let (token, after) = rest.split_at(token_length(rest, first));
        let escaped = token.strip_prefix('\\').and_then(|name| name.chars().next());
        match (token, escaped) {
            ("-", _) if in_brackets && (follows_class || is_class(after)) => strict += "\\-",
            ("{" | "}", _) => strict.extend(['\\', first]),
            ("]", _) if !in_brackets => strict += "\\]",
            (_, Some('-')) if in_brackets => strict += token,
            (_, Some(plain)) if !plain.is_ascii_alphanumeric() && !SYNTAX.contains(plain) => {
                strict.push(plain);
            }
            _ => strict += token,
        }
        in_brackets = token == "[" || in_brackets && token != "]";
        (follows_class, rest) = (is_class(token), after);
    }
    strict
}

/// The byte length of the first token in `text`: an escape, a `{n,m}` quantifier or one character.
fn token_length(text: &str, first: char) -> usize {
    let braced =
        text.bytes().take(LONGEST_TOKEN).position(|byte| byte == b'}').map(|end| &text[..=end]);
    let is_count = |token: &str| {
        let inside = &token[1..token.len() - 1];
        inside.starts_with(|c: char| c.is_ascii_digit())
            && inside.chars().all(|c| c.is_ascii_digit() || c == ',')
    };
    match (first, braced) {
        ('{', Some(token)) if is_count(token) => token.len(),
        ('\\', Some(token)) if [r"\p{", r"\P{", r"\u{"].iter().any(|s| token.starts_with(s)) => {
            token.len()
        }
        ('\\', _) => 1 + text[1..].chars().next().map_or(0, char::len_utf8),
        _ => first.len_utf8(),
    }
}
