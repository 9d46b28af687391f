//! Markdown instructions and skills.

use std::path::Path;

use eve_instr_model::{Instruction, Skill};
use yaml_rust2::Yaml;

use crate::{
    Diagnostic, Note,
    discovery::DefinitionFile,
    header::{self, FrontMatter, field, split},
    project::Project,
};

/// Reads a markdown instruction. The whole file, including any front matter, becomes system text.
pub(crate) fn instruction(project: &Project, path: &Path) -> Result<Instruction, Diagnostic> {
    let text = project.read_text(path)?;
    if let FrontMatter::Closed { yaml, .. } = split(&text)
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
    let yaml = yaml.to_lowercase();
    let asks =
        |yaml: &str| matches!(field(yaml, "role"), Ok(Yaml::String(role)) if role.trim() == "user");
    // A syntax error in the header must not hide `role: user`. An indented line is another field's.
    let indent = |line: &str| line.len() - line.trim_start().len();
    let top = yaml
        .lines()
        .find(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
        .map_or(0, indent);
    let mut fields = yaml.lines().filter(|line| indent(line) <= top);
    asks(&yaml)
        || header::text(&yaml, "role").is_some_and(|role| role.trim() == "user")
        || field(&yaml, "role").is_err() && fields.any(asks)
}

/// Reads a skill. The description is empty if the header gives none. An unreadable header gives a
/// note and no skill.
pub(crate) fn skill(
    project: &Project,
    path: &Path,
    name: &str,
    notes: &mut Vec<Note>,
) -> Result<Option<Skill>, Diagnostic> {
    let text = project.read_text(path)?;
    let first_line = text.lines().take_while(|line| line.trim().is_empty()).count() as u32 + 1;
    let mut leave_out = |why: &str, fix: &str| {
        let problem = project.problem(path, format!("is not offered: {why}"));
        notes.push(Note::Failed(problem.at(first_line).fix(fix)));
        Ok(None)
    };
    let (yaml, body) = match split(&text) {
        FrontMatter::None => ("", &*text),
        FrontMatter::Closed { yaml, body } => (yaml, body.strip_prefix('\n').unwrap_or(body)),
        FrontMatter::Open => {
            return leave_out("its header has no end", "close it with a line of `---`");
        }
    };
    let Some(description) = header::text(yaml, "description") else {
        let fix = "write it as `description: When to use this skill.`";
        return leave_out("its header does not give `description` as text", fix);
    };
    let mut skill = Skill::new(name, description.trim(), body);
    let deferred = header::text(yaml, "deferred").unwrap_or_default();
    skill.deferred =
        deferred.split_whitespace().next().is_some_and(|word| word.eq_ignore_ascii_case("true"));
    Ok(Some(skill))
}

/// Reads a skill that is one file. A README counts as a skill only if its header has a description.
pub(crate) fn flat_skill(
    project: &Project,
    found: &DefinitionFile,
    notes: &mut Vec<Note>,
) -> Result<Option<Skill>, Diagnostic> {
    let Some(mut skill) = skill(project, &found.path, &found.name, notes)? else { return Ok(None) };
    if skill.description.is_empty() {
        if found.name.to_lowercase().split('.').next() == Some("readme") {
            let why = "is not a skill, since it is a README with no `description` in a header";
            notes.push(Note::Unsupported(project.problem(&found.path, why)));
            return Ok(None);
        }
        skill.description = implied_description(&skill);
    }
    Ok(Some(skill))
}

/// The description of a flat skill whose header gives none: its first line of text.
fn implied_description(skill: &Skill) -> String {
    let mut lines = skill.content.lines().map(str::trim);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with("```")).unwrap_or_default();
    match first.trim_start_matches(|c: char| "#>*-".contains(c) || c.is_whitespace()) {
        "" => format!("Instructions for the {} skill.", skill.name),
        text => text.into(),
    }
}

/// Removes the header from a module's skill, whose content may have been read from a markdown file.
/// Unlike [`skill`], this keeps a blank line after the header, as eve's `stripSkillFrontmatter` does.
pub(crate) fn without_header(skill: Skill) -> Skill {
    match split(&skill.content) {
        FrontMatter::Closed { body, .. } => Skill { content: body.into(), ..skill },
        FrontMatter::None | FrontMatter::Open => skill,
    }
}
