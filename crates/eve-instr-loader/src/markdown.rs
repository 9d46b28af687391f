//! Markdown instructions and skills, and the YAML headers that they may start with.

use std::path::Path;

use eve_instr_model::{Instruction, Skill};
use yaml_rust2::{Event, ScanError, Yaml, parser::Parser, scanner::TScalarStyle};

use crate::{Diagnostic, Note, project::Project};

/// A markdown instruction is system text, header and all.
pub(crate) fn instruction(project: &Project, path: &Path) -> Result<Instruction, Diagnostic> {
    let text = project.read_text(path)?;
    if let Header::Closed { yaml, .. } = split(&text)
        && asks_for_user_role(yaml)
    {
        let line = text.lines().position(asks_for_user_role);
        let message = "asks for `role: user`, but markdown is always system text";
        let fix = "make it a module that has \
                   `export default defineInstructions({ content, role: \"user\" })`";
        return Err(project.problem(path, message).at(line.map(|at| at as u32 + 1)).fix(fix));
    }
    Ok(Instruction::system(text))
}

fn asks_for_user_role(yaml: &str) -> bool {
    let asks = |yaml: &str| {
        field(&yaml.to_lowercase(), "role").map(|role| role == Yaml::String("user".into()))
    };
    // A slip elsewhere in the header must not hide the request.
    asks(yaml).unwrap_or_else(|_| yaml.lines().any(|line| asks(line).unwrap_or(false)))
}

/// Reads a skill. Its description is empty if its header gives none.
pub(crate) fn skill(
    project: &Project,
    path: &Path,
    name: &str,
    notes: &mut Vec<Note>,
) -> Result<Skill, Diagnostic> {
    let text = project.read_text(path)?;
    let first_line = text.lines().take_while(|line| line.trim().is_empty()).count() as u32 + 1;
    let problem = |message: &str| project.problem(path, message).at(first_line);
    let (yaml, body) = match split(&text) {
        Header::None => ("", &*text),
        Header::Closed { yaml, body } => (yaml, body.strip_prefix('\n').unwrap_or(body)),
        Header::Open => {
            return Err(problem("has a header with no end").fix("close it with a line of `---`"));
        }
    };
    if matches!(field(yaml, "deferred"), Ok(Yaml::Boolean(true))) {
        notes.push(Note::Unsupported(problem("sets `deferred`, which eve-instr does not use")));
    }
    match field(yaml, "description") {
        Ok(Yaml::String(description)) => Ok(Skill::new(name, description.trim(), body)),
        Ok(Yaml::Null) => Ok(Skill::new(name, "", body)),
        Ok(_) => Err(problem("has a header that does not give `description` as text")
            .fix("write it as `description: \"When to use this skill.\"`")),
        Err(error) => Err(problem(&format!("has a header that is not YAML: {}", error.info()))
            .at(error.marker().line() as u32 + first_line)
            .fix("put quotes around any value that has `: ` in it or starts with a symbol")),
    }
}

/// The description of a flat skill whose header gives none: its first line of text.
pub(crate) fn implied_description(skill: &Skill) -> String {
    let mut lines = skill.content.lines().map(str::trim);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with("```")).unwrap_or_default();
    match first.trim_start_matches(|c: char| "#>*-".contains(c) || c.is_whitespace()) {
        "" => format!("Instructions for the {} skill.", skill.name),
        text => text.into(),
    }
}

/// A module's skill may have been read from a markdown file, header and all.
#[cfg(feature = "typescript")]
pub(crate) fn without_header(skill: Skill) -> Skill {
    match split(&skill.content) {
        Header::Closed { body, .. } => Skill { content: body.into(), ..skill },
        Header::None | Header::Open => skill,
    }
}

enum Header<'a> {
    None,
    Open,
    Closed { yaml: &'a str, body: &'a str },
}

fn split(text: &str) -> Header<'_> {
    // A module that reads a file itself gets its byte order mark too.
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    let language = first.strip_prefix("---").map(str::trim);
    if !language.is_some_and(|name| name.is_empty() || name.eq_ignore_ascii_case("yaml")) {
        return Header::None;
    }
    let mut offset = 0;
    for line in rest.split_inclusive('\n') {
        if line.trim_end() == "---" {
            return Header::Closed { yaml: &rest[..offset], body: &rest[offset + line.len()..] };
        }
        offset += line.len();
    }
    Header::Open
}

/// A header pasted from a web page may have a no-break space after a key, which YAML takes for text.
fn with_plain_space(line: &str) -> String {
    match line.split_once(':').and_then(|(key, rest)| Some((key, rest.strip_prefix('\u{a0}')?))) {
        Some((key, value)) => format!("{key}: {value}"),
        None => line.into(),
    }
}

/// The scalar under `name`, in any letter case: null if absent, and bad if it or the header has
/// another shape. Reading events builds no tree, so neither nesting nor aliases can blow up.
fn field(yaml: &str, name: &str) -> Result<Yaml, ScanError> {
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
