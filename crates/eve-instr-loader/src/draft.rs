//! One pass over an agent's definitions, which gives a manifest or every problem.

use eve_instr_model::{
    AgentError, Skill,
    limits::INSTRUCTION_BYTES,
    manifest::{Entry, InstructionBody, Manifest, SkillBody},
};

use crate::{
    Diagnostic, LoadError, Note,
    discovery::{Form, Found, Layout},
    markdown,
    project::Project,
    script::Evaluator,
    skill_package,
};

/// A finished pass.
pub(crate) struct Draft {
    pub(crate) manifest: Manifest,
    pub(crate) notes: Vec<Note>,
    /// Whether something was left out for a reason that may pass with no edit, such as a timeout.
    pub(crate) is_provisional: bool,
}

type Outcome<T> = Result<T, Vec<Diagnostic>>;

pub(crate) fn write(
    project: &Project,
    layout: Layout,
    mut modules: Evaluator,
) -> Result<Draft, LoadError> {
    let Layout { instructions, skills, tools, settings, mut problems, mut notes, .. } = layout;
    let mut manifest = Manifest::default();
    for found in &instructions {
        match instruction(project, found, &mut modules) {
            Ok(InstructionBody::Static(text)) if text.content().is_empty() => {}
            Ok(body) => manifest.instructions.push(Entry { source: found.source.clone(), body }),
            Err(found) => problems.extend(found),
        }
    }
    for found in &skills {
        match skill(project, found, &mut modules, &mut notes) {
            Ok(entry) => manifest.skills.push(entry),
            Err(found) => problems.extend(found),
        }
    }
    if !problems.is_empty() {
        return Err(LoadError::Invalid(distinct(problems)));
    }

    // These come last, so that nothing they do can disturb the instructions.
    if let Some(found) = &settings {
        match modules.settings(found) {
            Ok(settings) => manifest.settings = settings,
            Err(causes) => notes.push(left_out(project, found, "is not loaded", causes)),
        }
    }
    for found in &tools {
        match modules.tool(found) {
            Ok(Some(body)) => manifest.tools.push(Entry { source: found.source.clone(), body }),
            Ok(None) => {}
            Err(causes) => notes.push(left_out(project, found, "is not offered", causes)),
        }
    }
    Ok(modules.finish(Draft { manifest, notes, is_provisional: false }))
}

fn instruction(
    project: &Project,
    found: &Found,
    modules: &mut Evaluator,
) -> Outcome<InstructionBody> {
    let body = match found.form {
        Form::Module => modules.instruction(found)?,
        _ => InstructionBody::Static(
            markdown::instruction(project, &found.path).map_err(|problem| [problem])?,
        ),
    };
    match &body {
        InstructionBody::Static(text) if text.content().len() > INSTRUCTION_BYTES => {
            let message = format!("gives more than the limit of {} MiB", INSTRUCTION_BYTES >> 20);
            Err(vec![project.problem(&found.path, message).fix("shorten it")])
        }
        _ => Ok(body),
    }
}

fn skill(
    project: &Project,
    found: &Found,
    modules: &mut Evaluator,
    notes: &mut Vec<Note>,
) -> Outcome<Entry<SkillBody>> {
    let refusal = |error: AgentError| vec![project.problem(&found.path, error.to_string())];
    Skill::new(&found.name, "", "").validate().map_err(refusal)?;
    let mut source = found.source.clone();
    let body = match found.form {
        Form::Module => modules.skill(found)?,
        Form::Folder => {
            let (main, skill) =
                skill_package::read(project, found, notes).map_err(|problem| [problem])?;
            source = format!("{source}/{main}").into();
            SkillBody::Static(skill)
        }
        _ => {
            let mut skill =
                markdown::skill(project, &found.path, &found.name).map_err(|problem| [problem])?;
            if skill.description.is_empty() {
                skill.description = markdown::implied_description(&skill);
            }
            SkillBody::Static(skill)
        }
    };
    if let SkillBody::Static(skill) = &body {
        skill.validate().map_err(refusal)?;
    }
    Ok(Entry { source, body })
}

/// One note under the definition's own name, for the first of the causes.
fn left_out(project: &Project, found: &Found, outcome: &str, causes: Vec<Diagnostic>) -> Note {
    let mut note = project.problem(&found.path, outcome);
    if let Some(Diagnostic { file, line, message, fix }) = causes.into_iter().next() {
        let cause = Diagnostic::new(file, message).at(line);
        if cause.file == note.file {
            (note.line, note.message) = (line, format!("{outcome}: {}", cause.message));
        } else {
            note.message = format!("{outcome}: {cause}");
        }
        note.fix = fix;
    }
    Note::Failed(note)
}

/// A broken module is one problem, however many definitions import it.
fn distinct(mut problems: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut seen = std::collections::HashSet::new();
    problems.retain(|problem| seen.insert(problem.to_string()));
    problems
}
