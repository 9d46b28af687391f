//! A skill that is a folder: `SKILL.md`, and supporting files that all lie inside that folder.

use std::{
    fs,
    path::{Path, PathBuf},
};

use eve_instr_model::Skill;

use crate::{
    Diagnostic, Note, decode_text,
    discovery::{DefinitionFile, is_clutter},
    inputs::BuildInput,
    limits::{SKILL_BYTES, SKILL_FILES},
    markdown,
    project::Project,
};

/// A supporting file with one of these extensions must be text. Any other file that does not decode
/// is treated as binary.
const TEXT_EXTENSIONS: [&str; 10] =
    [".csv", ".html", ".json", ".markdown", ".md", ".tsv", ".txt", ".xml", ".yaml", ".yml"];

/// Reads the skill in `found`, and returns it with the name of its main file. A folder that is not
/// a skill gives a note and `None`.
pub(crate) fn read(
    project: &Project,
    found: &DefinitionFile,
    notes: &mut Vec<Note>,
) -> Result<Option<(String, Skill)>, Diagnostic> {
    let mut files = files_in(project, &found.path, notes)?;
    let mains: Vec<_> =
        files.extract_if(.., |(name, _)| Skill::supporting_path(name).is_none()).collect();
    let [(main_name, main)] = mains.as_slice() else {
        let message = format!("has {} files named `SKILL.md`, and a skill has one", mains.len());
        let fix = "give it exactly one, or move the folder out of `skills/`";
        notes.push(Note::Failed(project.problem(&found.path, message).fix(fix)));
        return Ok(None);
    };
    let Some(mut skill) = markdown::skill(project, main, &found.name, notes)? else {
        return Ok(None);
    };
    if skill.description.is_empty() {
        let fix = "start it with the lines `---`, `description: When to use this.` and `---`";
        return Err(project.problem(main, "has no description").at(1).fix(fix));
    }

    let mut total = 0;
    for (name, path) in files {
        let text = match project.inputs.read(&path) {
            Ok(bytes) => decode_text(&bytes),
            Err(error) => {
                notes.push(Note::Failed(project.unreadable(&path, error)));
                continue;
            }
        };
        let text = match text {
            Err(error) if TEXT_EXTENSIONS.iter().any(|end| name.to_lowercase().ends_with(end)) => {
                notes.push(Note::Failed(project.unreadable(&path, error)));
                None
            }
            text => text.ok(),
        };
        total += text.as_ref().map_or(0, String::len);
        if total > SKILL_BYTES {
            return Err(too_much(project, &found.path, format!("{} MiB", SKILL_BYTES >> 20)));
        }
        skill.files.insert(name, text.map(Into::into));
    }
    Ok(Some((main_name.clone(), skill)))
}

/// The files under `package`, each with its `/`-separated name. Hidden files, such as `.env`, are skipped.
fn files_in(
    project: &Project,
    package: &Path,
    notes: &mut Vec<Note>,
) -> Result<Vec<(String, PathBuf)>, Diagnostic> {
    let boundary = fs::canonicalize(package).map_err(|error| project.unreadable(package, error))?;
    let (mut files, mut seen) = (Vec::new(), 0);
    let mut folders = vec![(String::new(), package.to_owned())];
    while let Some((prefix, folder)) = folders.pop() {
        let entries = project.inputs.list(&folder);
        for (path, kind) in entries.map_err(|error| project.unreadable(&folder, error))? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if is_clutter(&name) {
                continue;
            }
            seen += 1;
            if seen > SKILL_FILES {
                return Err(too_much(project, package, format!("{SKILL_FILES} files")));
            }
            let name = format!("{prefix}{name}");
            if kind.is_dir() {
                folders.push((name + "/", path));
            } else if !kind.is_symlink()
                || Skill::supporting_path(&name).is_none()
                || leads_to_file_in(project, &path, &boundary)
            {
                files.push((name, path));
            } else {
                let message = "is left out: it is a link, and not to a file inside its skill";
                let problem = project.problem(&path, message).fix("copy the file in instead");
                notes.push(Note::Failed(problem));
            }
        }
    }
    Ok(files)
}

fn leads_to_file_in(project: &Project, link: &Path, boundary: &Path) -> bool {
    project.inputs.note(BuildInput::Kind(link.into()));
    fs::canonicalize(link).is_ok_and(|target| target.starts_with(boundary) && target.is_file())
}

fn too_much(project: &Project, package: &Path, limit: String) -> Diagnostic {
    project
        .problem(package, format!("is over the limit of {limit} for one skill"))
        .fix("move out what the model need not read")
}
