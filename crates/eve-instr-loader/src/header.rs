//! Parses a markdown file's front matter, which is meant to be YAML but often has errors.

use yaml_rust2::{Event, ScanError, Yaml, parser::Parser, scanner::TScalarStyle};

pub(crate) enum FrontMatter<'a> {
    None,
    Open,
    Closed { yaml: &'a str, body: &'a str },
}

pub(crate) fn split(text: &str) -> FrontMatter<'_> {
    // The text still has a byte order mark if a module read the file itself.
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    let language = first.strip_prefix("---").map(str::trim);
    if !language.is_some_and(|name| name.is_empty() || name.eq_ignore_ascii_case("yaml")) {
        return FrontMatter::None;
    }
    let mut offset = 0;
    for line in rest.split_inclusive('\n') {
        if line.trim_end() == "---" {
            return FrontMatter::Closed {
                yaml: &rest[..offset],
                body: &rest[offset + line.len()..],
            };
        }
        offset += line.len();
    }
    FrontMatter::Open
}

/// Replaces a no-break space after a key. Headers pasted from the web have them, and YAML reads them as text.
fn with_plain_space(line: &str) -> String {
    match line.split_once(':').and_then(|(key, rest)| Some((key, rest.strip_prefix('\u{a0}')?))) {
        Some((key, value)) => format!("{key}: {value}"),
        None => line.into(),
    }
}

/// The scalar value of the field `name`, matched in any letter case. Returns `Null` if the field is absent,
/// and `BadValue` if the value is not a scalar or the header is not a mapping. No tree is built, so deep
/// nesting and aliases cost nothing.
pub(crate) fn field(yaml: &str, name: &str) -> Result<Yaml, ScanError> {
    let yaml: String = yaml.split_inclusive('\n').map(with_plain_space).collect();
    let mut parser = Parser::new_from_str(&yaml);
    let (mut found, mut depth, mut key) = (Yaml::Null, 0, None);
    loop {
        let event = parser.next_token()?.0;
        let (node, step) = match event {
            Event::StreamEnd => return Ok(found),
            Event::Scalar(text, TScalarStyle::Plain, ..) => (Yaml::from_str(&text), 0),
            Event::Scalar(text, ..) => (Yaml::String(text), 0),
            Event::MappingStart(..) if depth == 0 => (Yaml::Null, 1),
            Event::MappingStart(..) | Event::SequenceStart(..) => (Yaml::BadValue, 1),
            Event::Alias(_) => (Yaml::BadValue, 0),
            Event::MappingEnd | Event::SequenceEnd => {
                depth -= 1;
                continue;
            }
            _ => continue,
        };
        match depth {
            0 if !node.is_null() => return Ok(Yaml::BadValue),
            1 => match key.take() {
                None => key = Some(node),
                Some(Yaml::String(key)) if key.eq_ignore_ascii_case(name) => found = node,
                Some(_) => {}
            },
            _ => {}
        }
        depth += step;
    }
}

/// Reads the field `name` leniently: errors in other fields are ignored, and unquoted `: `, ` #` and a
/// leading symbol count as text. Returns `""` if the field is absent, and `None` if it is not text.
pub(crate) fn text(yaml: &str, name: &str) -> Option<String> {
    let Some((entry, written)) = entry(yaml, name) else {
        return match field(yaml, name) {
            Ok(Yaml::String(text) | Yaml::Real(text)) => Some(text),
            Ok(Yaml::Boolean(flag)) => Some(flag.to_string()),
            Ok(Yaml::Integer(number)) => Some(number.to_string()),
            Ok(Yaml::Null) => Some(String::new()),
            _ => (!yaml.to_lowercase().contains(name)).then(String::new),
        };
    };
    let is_marked = written.starts_with(['"', '\'', '>', '|']);
    let is_alias = written.strip_prefix('*').is_some_and(is_key);
    match field(&entry, name) {
        Ok(Yaml::String(text)) if is_marked => Some(text),
        Ok(Yaml::Null) if !written.starts_with('#') => Some(String::new()),
        _ if is_alias => None,
        _ => Some(unquoted(&written).into()),
    }
}

/// The raw lines of the top-level field `name`, and the field's value with its lines folded together.
fn entry(yaml: &str, name: &str) -> Option<(String, String)> {
    let mut lines = yaml.lines();
    let (first, value) = lines.find_map(|line| {
        let (key, value) = line.split_once(':')?;
        key.trim_end().eq_ignore_ascii_case(name).then_some((line, value))
    })?;
    let (mut entry, mut written) = (format!("{first}\n"), value.trim().to_owned());
    // In valid YAML, a key may hold any character.
    let is_valid = field(yaml, name).is_ok() && !value.trim().starts_with(['"', '\'']);
    let starts_field = |key: &str| is_key(key) || is_valid && !key.starts_with(char::is_whitespace);
    for line in lines.filter(|line| !line.starts_with('#')) {
        if line
            .split_once(':')
            .is_some_and(|(key, rest)| starts_field(key) && !rest.starts_with("//"))
        {
            break;
        }
        entry = entry + line + "\n";
        if !written.ends_with('\n') && !line.trim().is_empty() {
            written.push(' ');
        }
        written += if line.trim().is_empty() { "\n" } else { line.trim() };
    }
    Some((entry, written.trim().into()))
}

fn is_key(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.\"'".contains(c))
}

fn unquoted(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or(inside('\'')).unwrap_or(text)
}
