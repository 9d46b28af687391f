//! Builds a manifest from an agent's definition files in one pass, or collects every error.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

use eve_instr_model::{AgentError, Skill};
use eve_instr_script::definitions::{DefinitionResult, ToolFile};

use crate::{
    Diagnostic, Note,
    cache::BuildRecord,
    discovery::{self, AgentLayout, DefinitionFile, FileKind},
    eve_forms,
    manifest::{
        ApprovalBody, Entry, InstructionBody, LeftOut, Manifest, ProjectInfo, SkillBody,
        is_installed,
    },
    markdown, package_json,
    project::Project,
    scripts::{self, EngineOptions, Evaluator},
    skill_package,
};

/// How long a timed-out build stays cached when a retry might succeed with no edit, as after a network
/// outage.
const RETRY_AFTER: Duration = Duration::from_secs(600);

/// Builds the project, and returns a complete manifest or the errors. The caller sets the result's `key`.
pub(crate) fn assemble(
    project: &Project,
    layout: AgentLayout,
    engines: &EngineOptions,
) -> BuildRecord {
    let AgentLayout {
        instructions,
        skills,
        tools,
        memory,
        settings,
        other_parts,
        mut problems,
        mut notes,
        left_out,
        ..
    } = layout;
    let mut manifest = Manifest::default();
    manifest.left_out = left_out;
    let options = package_json::read(project).unwrap_or_else(|problem| {
        problems.push(problem);
        package_json::ProjectOptions::default()
    });
    manifest.engine = engines.engine.unwrap_or(options.engine);
    let mut modules =
        match scripts::evaluator(&engines.following(options.rules()), project, manifest.engine) {
            Ok(evaluator) => evaluator,
            Err(problem) => {
                problems.push(problem);
                return BuildRecord { errors: problems, ..BuildRecord::default() };
            }
        };
    for found in &instructions {
        match instruction(project, found, &mut modules) {
            Ok(InstructionBody::Static(text)) if text.content().is_empty() => {}
            Ok(body) => manifest.instructions.push(entry(found, body)),
            Err(found) => problems.extend(found),
        }
    }
    for found in &skills {
        match skill(project, found, &mut modules, &mut notes) {
            Ok(skill) => manifest.skills.extend(skill),
            Err(found) => problems.extend(found),
        }
    }

    // Settings, tools and memory run last, so that their side effects cannot change the instructions.
    if problems.is_empty() {
        let mut leave_out = |found: &DefinitionFile, is_settings, causes: Vec<Diagnostic>| {
            let is_mistake = !causes.iter().any(Diagnostic::is_unsupported);
            let verdict = if is_settings { "is not loaded" } else { "is not offered" };
            notes.push(note_for(project, found, verdict, causes));
            let file = project.name_of(&found.path);
            manifest.left_out.push(LeftOut { file, is_settings, is_mistake });
        };
        if let Some(found) = &settings {
            match modules.settings(&found.path) {
                Ok((settings, in_sessions)) => {
                    manifest.settings = settings;
                    manifest.session_settings = in_sessions.map(|body| entry(found, body));
                }
                Err(causes) => leave_out(found, true, causes),
            }
        }
        for found in &tools {
            match modules.tool(&found.path, &found.name) {
                Ok(ToolFile::Static(body)) => manifest.tools.push(entry(found, body)),
                Ok(ToolFile::Dynamic(body)) => manifest.dynamic_tools.push(entry(found, body)),
                Ok(ToolFile::Disabled) => {}
                Err(causes) => leave_out(found, false, causes),
            }
        }
        for found in &memory {
            let offers_tools = !tools.iter().any(|tool| tool.name == found.name);
            match modules.memory(&found.path, &found.name, offers_tools) {
                Ok(body) => manifest.memory.push(entry(found, body)),
                Err(causes) => leave_out(found, false, causes),
            }
        }
        // In eve, the main agent's approval policy also applies to its subagents.
        let of_main_agent = (project.subagent.iter())
            .flat_map(|_| discovery::settings_files(&project.main_agent()));
        for found in discovery::settings_files(project).into_iter().chain(of_main_agent) {
            manifest.approval.extend(approval(project, &found, &mut modules, &mut notes));
        }
    }
    let report = modules.finish();
    manifest.modules = report.modules;
    manifest.settings.restore_context = options.restore_context;
    manifest.settings.rules = options.rules();
    let gives_model_options = settings.filter(|_| manifest.settings.model_options.is_some());
    manifest.project = ProjectInfo {
        subagent: project.subagent.clone(),
        depends_on_eve: options.depends_on_eve,
        eve: options.eve.as_ref().map(|eve| eve.text.clone()),
        omits_default_tools: report.omits_default_tools,
        other_parts,
        model_options_file: gives_model_options.map(|found| project.name_of(&found.path)),
        files: None,
    };
    let forms = report.forms.into_iter();
    notes.extend(
        forms.filter_map(|(file, form)| eve_forms::warning(options.eve.as_ref(), file, &form)),
    );
    manifest.settings.name = match &project.subagent {
        Some(subagent) => {
            Some(format!("{}/subagents/{subagent}", options.name.unwrap_or_default()))
        }
        None => options.name,
    };
    notes.extend(report.notes);
    BuildRecord {
        inputs: project.inputs.snapshot(),
        notes,
        frozen_variables: report.frozen_variables,
        errors: distinct(problems),
        passed_limits: report.timed_out.then(|| engines.time_limits()),
        expires: report.may_recover.then(|| SystemTime::now() + RETRY_AFTER),
        version: manifest.digest(),
        manifest: Arc::new(manifest),
        ..BuildRecord::default()
    }
}

fn entry<Body>(found: &DefinitionFile, body: Body) -> Entry<Body> {
    Entry { source: found.source.clone(), body }
}

fn instruction(
    project: &Project,
    found: &DefinitionFile,
    modules: &mut Evaluator,
) -> DefinitionResult<InstructionBody> {
    let body = match found.form {
        FileKind::Module => modules.instruction(&found.path)?,
        _ => InstructionBody::Static(
            markdown::instruction(project, &found.path).map_err(|problem| [problem])?,
        ),
    };
    if let InstructionBody::Static(text) = &body {
        AgentError::check_size(found.source.as_str(), text.content())
            .map_err(|error| [project.problem(&found.path, error.to_string())])?;
    }
    Ok(body)
}

/// Loads one skill. Returns `None` if the skill is left out, which adds a note.
fn skill(
    project: &Project,
    found: &DefinitionFile,
    modules: &mut Evaluator,
    notes: &mut Vec<Note>,
) -> DefinitionResult<Option<Entry<SkillBody>>> {
    let refusal = |error: AgentError| vec![project.problem(&found.path, error.to_string())];
    let mut source = found.source.clone();
    let body = match found.form {
        FileKind::Module => {
            Skill::new(&found.name, "", "").validate().map_err(refusal)?;
            match modules.skill(&found.path, &found.name)? {
                SkillBody::Static(skill) => SkillBody::Static(markdown::without_header(skill)),
                dynamic => dynamic,
            }
        }
        FileKind::Folder => {
            let package =
                skill_package::read(project, found, notes).map_err(|problem| [problem])?;
            let Some((main, skill)) = package else { return Ok(None) };
            source = format!("{source}/{main}").into();
            SkillBody::Static(skill)
        }
        _ => match markdown::flat_skill(project, found, notes).map_err(|problem| [problem])? {
            Some(skill) => SkillBody::Static(skill),
            None => return Ok(None),
        },
    };
    if let SkillBody::Static(skill) = &body {
        skill.validate().map_err(refusal)?;
    }
    Ok(Some(Entry { source, body }))
}

pub(crate) const UNLOADED_APPROVAL: &str =
    "has an `approval` that is not loaded, so every call of a tool waits";

/// Loads the `approval` policy of an `agent.ts`. If the policy fails to load, every tool call needs approval.
fn approval(
    project: &Project,
    found: &DefinitionFile,
    modules: &mut Evaluator,
    notes: &mut Vec<Note>,
) -> Option<ApprovalBody> {
    modules.approval(&found.path, || names_approval(project, &found.path)).unwrap_or_else(
        |causes| {
            notes.push(note_for(project, found, UNLOADED_APPROVAL, causes));
            Some(ApprovalBody::Unloaded)
        },
    )
}

/// Whether the text of the module at `path`, or of a project file that it imports, seems to have an
/// `approval` field. Installed packages are not searched.
fn names_approval(project: &Project, path: &Path) -> bool {
    let files = scripts::imported_files(project, &[path.into()]).into_iter();
    let own = files.filter(|file| !is_installed(&project.name_of(file)));
    let mut texts = own.chain([path.into()]).filter_map(|file| project.read_text(&file).ok());
    texts.any(|text| {
        text.match_indices("approval")
            .any(|(at, name)| is_field(&text[..at], &text[at + name.len()..]))
    })
}

/// Whether a word between these texts may name a field, and is no part of a sentence.
fn is_field(before: &str, after: &str) -> bool {
    const KEYWORDS: &str = "accessor as async const declare function get let override private \
        protected public readonly set static var";
    let previous =
        before.strip_suffix(' ').and_then(|it| it.rsplit(|c: char| !c.is_alphabetic()).next());
    previous.is_none_or(|word| word.is_empty() || KEYWORDS.split(' ').any(|it| it == word))
        && after.trim_start().starts_with([':', ',', '(', '}', '=', '?', '|', '"', '\'', '`'])
}

/// A note that reports `verdict` on the definition's file, and quotes the first of `causes`.
fn note_for(
    project: &Project,
    found: &DefinitionFile,
    verdict: &str,
    causes: Vec<Diagnostic>,
) -> Note {
    let mut note = project.problem(&found.path, verdict);
    if let Some(Diagnostic { file, line, message, fix, .. }) = causes.into_iter().next() {
        let cause = Diagnostic::new(file, message).at(line);
        if cause.file == note.file {
            (note.line, note.message) = (line, format!("{verdict}: {}", cause.message));
        } else {
            note.message = format!("{verdict}: {cause}");
        }
        note.fix = fix;
    }
    Note::Failed(note)
}

/// Removes duplicates, so a broken module is reported once however many definitions import it.
fn distinct(mut problems: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut seen = std::collections::HashSet::new();
    problems.retain(|problem| seen.insert(problem.to_string()));
    problems
}
