//! The front matter that a markdown file may start with. It is meant to be YAML, and often has
//! errors.

use yaml_rust2::{Event, ScanError, Yaml, parser::Parser, scanner::TScalarStyle};

pub(crate) enum FrontMatter<'a> {
    None,
    Open,
    Closed { yaml: &'a str, body: &'a str },
}

pub(crate) fn split(text: &str) -> FrontMatter<'_> {
    // A module that reads a file itself gets its byte order mark too.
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

/// A header pasted from a web page may have a no-break space after a key, which YAML takes for text.
fn with_plain_space(line: &str) -> String {
    match line.split_once(':').and_then(|(key, rest)| Some((key, rest.strip_prefix('\u{a0}')?))) {
        Some((key, value)) => format!("{key}: {value}"),
        None => line.into(),
    }
}

/// The scalar under `name`, in any letter case. Gives `Null` if the field is absent, and `BadValue`
/// if the field or the header has another shape. No tree is built, so deep nesting and aliases cost
/// nothing.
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

/// The text under `name`, read leniently, or empty if there is none. An error in another field does
/// not matter. Outside quotes, `: `, ` #` and a leading symbol are part of the text.
pub(crate) fn text(yaml: &str, name: &str) -> Option<String> {
    let Some((entry, written)) = entry(yaml, name) else {
        return match field(yaml, name) {
            Ok(Yaml::String(text)) => Some(text),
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

/// The lines of the outermost field `name`, and its value with those lines joined.
fn entry(yaml: &str, name: &str) -> Option<(String, String)> {
    let mut lines = yaml.lines();
    let (first, value) = lines.find_map(|line| {
        let (key, value) = line.split_once(':')?;
        key.trim_end().eq_ignore_ascii_case(name).then_some((line, value))
    })?;
    let (mut entry, mut written) = (format!("{first}\n"), value.trim().to_owned());
    for line in lines.filter(|line| !line.starts_with('#')) {
        if line.split_once(':').is_some_and(|(key, rest)| is_key(key) && !rest.starts_with("//")) {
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
