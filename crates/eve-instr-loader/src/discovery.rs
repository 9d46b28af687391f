//! Which files of an agent folder are definitions, and in what order.

use std::{
    cmp::Ordering,
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use eve_instr_model::Source;
use eve_instr_script::{module, relative_path};
use icu_collator::{Collator, CollatorBorrowed};

use crate::{Diagnostic, Note, inputs::BuildInput, manifest::LeftOut, project::Project};

const DEFINITION_KINDS: [FileKind; 2] = [FileKind::Markdown, FileKind::Module];
pub(crate) const DEFINITION_FOLDERS: [&str; 4] = ["instructions", "memory", "skills", "tools"];
/// Folders, or modules of the same name, that belong to other parts of eve.
pub(crate) const OTHER_PARTS: [&str; 8] = [
    "channels",
    "connections",
    "extensions",
    "hooks",
    "instrumentation",
    "sandbox",
    "schedules",
    "subagents",
];
/// The path, in the agent folder, of the module that records model calls under eve.
pub const RECORDER_FILE: &str = "instrumentation/eve-instr.ts";
/// The deepest nesting of folders in `tools/`. Anything deeper is assumed to be a symlink loop.
const TOOL_DEPTH: usize = 8;

/// A file or folder that may define an instruction, a skill, a tool, a memory slot or the settings.
#[derive(Debug, Clone)]
pub(crate) struct DefinitionFile {
    pub(crate) path: PathBuf,
    /// The path from the agent folder.
    pub(crate) source: Source,
    /// The file name without its extension. A tool in subfolders gets their names as a prefix.
    pub(crate) name: String,
    pub(crate) form: FileKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileKind {
    Markdown,
    Module,
    Folder,
    Other,
}

/// The definitions of an agent, each list in order.
#[derive(Default)]
pub(crate) struct AgentLayout {
    pub(crate) instructions: Vec<DefinitionFile>,
    pub(crate) skills: Vec<DefinitionFile>,
    pub(crate) tools: Vec<DefinitionFile>,
    pub(crate) memory: Vec<DefinitionFile>,
    pub(crate) settings: Option<DefinitionFile>,
    /// Whether the project has no instructions at all, and so no agent.
    pub(crate) is_absent: bool,
    /// The names from [`OTHER_PARTS`] that are in the agent folder.
    pub(crate) other_parts: Vec<String>,
    pub(crate) problems: Vec<Diagnostic>,
    pub(crate) notes: Vec<Note>,
    /// The tools and settings whose files clash or cannot be listed.
    pub(crate) left_out: Vec<LeftOut>,
}

pub(crate) fn discover(project: &Project) -> AgentLayout {
    let mut search = FolderScanner::new(project);
    search.agent_folder();
    search.layout
}

/// Every settings file, even if several clash, since the approval policy in each of them applies.
pub(crate) fn settings_files(project: &Project) -> Vec<DefinitionFile> {
    settings_among(&FolderScanner::new(project).list(&project.agent, ProblemArea::Settings))
}

fn settings_among(entries: &[DefinitionFile]) -> Vec<DefinitionFile> {
    named_among(entries, "agent", &[FileKind::Module])
}

/// Names ignore letter case, as on the file systems of Windows and macOS.
fn named_among(entries: &[DefinitionFile], name: &str, forms: &[FileKind]) -> Vec<DefinitionFile> {
    let is_named =
        |e: &&DefinitionFile| forms.contains(&e.form) && e.name.eq_ignore_ascii_case(name);
    let in_lower_case = |entry: &DefinitionFile| DefinitionFile {
        source: entry.source.as_str().to_lowercase().into(),
        name: name.into(),
        ..entry.clone()
    };
    entries.iter().filter(is_named).map(in_lower_case).collect()
}

/// Whether a module with `extension` can be a definition. A JSX module can only be imported.
fn may_define(extension: &str) -> bool {
    module::EXTENSIONS.contains(&extension) && !extension.ends_with('x')
}

/// Whether `name` is a file that a desktop, an archiver or an editor leaves behind.
fn is_junk_file(name: &str) -> bool {
    let lower = name.to_lowercase();
    ["._", ".#", "~$"].iter().any(|start| name.starts_with(start))
        || ["~", ".bak", ".orig", ".swp", ".tmp", ":zone.identifier"]
            .iter()
            .any(|end| lower.ends_with(end))
        || (name.starts_with('#') && name.ends_with('#'))
        || ["thumbs.db", "desktop.ini", "icon\r", "__macosx", "__pycache__"].contains(&&*lower)
}

/// Whether `name` is hidden, holds installed packages or is junk, and so is not the author's content.
pub fn is_clutter(name: &str) -> bool {
    name.starts_with('.') || name == "node_modules" || is_junk_file(name)
}

pub(crate) fn ends_in_clutter(path: &Path) -> bool {
    path.file_name().is_some_and(|name| is_clutter(&name.to_string_lossy()))
}

/// Whether `name` is a copy of one of `siblings` that a file manager or a syncing service has made.
fn is_copy(name: &str, siblings: &HashSet<String>) -> bool {
    let unnumbered = name.trim_end_matches(|it: char| it.is_ascii_digit() || " ()".contains(it));
    let mut originals =
        [" - Copy", " copy", " (copy"].iter().map(|end| unnumbered.strip_suffix(end));
    originals.any(|original| original.is_some_and(|original| siblings.contains(original)))
        || name.contains("conflicted copy")
        || name.contains(".sync-conflict-")
}

/// Whether `name` is a module's test, type declarations or source map.
pub(crate) fn is_companion(name: &str) -> bool {
    let Some((stem, extension)) = name.rsplit_once('.') else { return name == "__tests__" };
    extension == "map"
        || may_define(extension)
            && (stem.ends_with(".test")
                || stem.ends_with(".spec")
                || stem.ends_with(".d") && extension.ends_with("ts"))
}

/// The folder of definitions that `name` is probably a typo of. A leading `_` or `.` is deliberate.
fn folder_meant_by(name: &str) -> Option<&'static str> {
    if name.starts_with(['_', '.']) {
        return None;
    }
    let name = if name == "memories" { "memorys" } else { name };
    DEFINITION_FOLDERS.into_iter().find(|folder| strsim::damerau_levenshtein(name, folder) == 1)
}

struct FolderScanner<'a> {
    project: &'a Project,
    collator: CollatorBorrowed<'static>,
    layout: AgentLayout,
}

impl<'a> FolderScanner<'a> {
    fn new(project: &'a Project) -> Self {
        let collator = Collator::try_new(Default::default(), Default::default())
            .expect("the root collation is compiled in");
        Self { project, collator, layout: AgentLayout::default() }
    }

    fn agent_folder(&mut self) {
        let entries = self.list(&self.project.agent, ProblemArea::Prompt);
        let named = |name: &str, forms: &[FileKind]| named_among(&entries, name, forms);

        let mut root = named("instructions", &DEFINITION_KINDS);
        let folders = named("instructions", &[FileKind::Folder]);
        let mut fallbacks = named("system", &DEFINITION_KINDS);
        if root.is_empty() && folders.is_empty() {
            root.append(&mut fallbacks);
            // A subagent may consist of its `agent.ts` alone.
            if root.is_empty() && self.project.subagent.is_none() {
                self.report_no_instructions(&entries);
            }
        }
        for unused in fallbacks {
            let why = "is not loaded, since there is a file or folder named `instructions`";
            self.pass_over(&unused.path, why);
        }
        self.layout.instructions = self.unique(root, ProblemArea::Prompt);
        for folder in self.unique(folders, ProblemArea::Prompt) {
            self.instructions_folder(&folder.path);
        }
        for folder in self.unique(named("skills", &[FileKind::Folder]), ProblemArea::Prompt) {
            self.skills_folder(&folder.path);
        }
        for folder in self.unique(named("tools", &[FileKind::Folder]), ProblemArea::Tools) {
            let tools = self.tools_folder(&folder.path, 0);
            self.layout.tools = self.unique(tools, ProblemArea::Tools);
        }
        let memory = named("memory", &[FileKind::Module, FileKind::Folder]);
        for found in self.unique(memory, ProblemArea::Tools) {
            self.layout.memory = match found.form {
                FileKind::Folder => self.memory_folder(&found.path),
                _ => vec![found],
            };
        }
        self.layout.settings = self.unique(settings_among(&entries), ProblemArea::Settings).pop();
        entries.iter().for_each(|entry| self.note_if_passed_over(entry, &entries));
    }

    fn report_no_instructions(&mut self, entries: &[DefinitionFile]) {
        let wanted = self.project.agent.join("instructions.md");
        let like = entries.iter().find(|e| e.name.to_lowercase().starts_with("instruction"));
        let fix = match like {
            Some(like) => format!("`{}` is not read under that name, so rename it", like.source),
            None => "write this file, an `instructions.ts` or an `instructions/` folder".into(),
        };
        let problem = self.project.problem(&wanted, "is missing, so there is no agent here");
        self.layout.problems.push(problem.fix(fix));
        self.layout.is_absent = true;
    }

    /// Unlike `skills_folder` and `memory_folder`, this loads hidden definitions. Each has its own notes too.
    fn instructions_folder(&mut self, folder: &Path) {
        let mut entries = self.list(folder, ProblemArea::Prompt);
        for entry in entries.extract_if(.., |entry| !DEFINITION_KINDS.contains(&entry.form)) {
            if !ends_in_clutter(&entry.path) {
                let why = "is not loaded: only `.md` files and modules directly in \
                           `instructions/` are instructions";
                self.pass_over(&entry.path, why);
            }
        }
        let entries = self.unique(entries, ProblemArea::Prompt);
        self.layout.instructions.extend(entries);
    }

    fn skills_folder(&mut self, folder: &Path) {
        let mut entries = self.list(folder, ProblemArea::Prompt);
        entries.retain(|entry| !ends_in_clutter(&entry.path));
        for entry in entries.extract_if(.., |entry| entry.form == FileKind::Other) {
            let fix = "make it `NAME.md`, `NAME.ts` or `NAME/SKILL.md`, or move it into a skill";
            let problem = self.project.problem(&entry.path, "is not a skill").fix(fix);
            // An archive or a licence does no harm, but `a.md.txt` was meant to load.
            let was_meant = entry.name.to_lowercase().contains(".md");
            let note = if was_meant { Note::Failed } else { Note::Unsupported };
            self.layout.notes.push(note(problem));
        }
        self.layout.skills = self.unique(entries, ProblemArea::Prompt);
    }

    fn tools_folder(&mut self, folder: &Path, depth: usize) -> Vec<DefinitionFile> {
        let mut tools = Vec::new();
        for entry in self.list(folder, ProblemArea::Tools) {
            match entry.form {
                _ if ends_in_clutter(&entry.path) => {}
                FileKind::Module => tools.push(entry),
                FileKind::Folder if depth < TOOL_DEPTH => {
                    let inner = self.tools_folder(&entry.path, depth + 1).into_iter();
                    tools.extend(inner.map(|tool| DefinitionFile {
                        name: format!("{}-{}", entry.name, tool.name),
                        ..tool
                    }));
                }
                _ => self.pass_over(&entry.path, "is not loaded as a tool"),
            }
        }
        tools
    }

    fn memory_folder(&mut self, folder: &Path) -> Vec<DefinitionFile> {
        let mut entries = self.list(folder, ProblemArea::Tools);
        entries.retain(|entry| !ends_in_clutter(&entry.path));
        for entry in entries.extract_if(.., |entry| entry.form != FileKind::Module) {
            let why = "is not loaded: only modules directly in `memory/` are memory slots";
            self.pass_over(&entry.path, why);
        }
        self.unique(entries, ProblemArea::Tools)
    }

    fn note_if_passed_over(&mut self, entry: &DefinitionFile, siblings: &[DefinitionFile]) {
        let name = entry.name.to_lowercase();
        match entry.form {
            FileKind::Folder | FileKind::Module if OTHER_PARTS.contains(&&*name) => {
                if !self.holds_only_recorder(&name, &entry.path) {
                    self.pass_over(&entry.path, "is for a part of eve that eve-instr lacks");
                }
                self.layout.other_parts.push(name);
            }
            FileKind::Other if name.starts_with("instructions.") => {
                let problem = self.project.problem(&entry.path, "is not loaded under this name");
                self.layout.notes.push(Note::Failed(problem.fix("rename it to `instructions.md`")));
            }
            FileKind::Folder => {
                let Some(meant) = folder_meant_by(&name) else { return };
                let problem = self.project.problem(&entry.path, "is not read under this name");
                let problem = problem.fix(format!("if it holds {meant}, rename it to `{meant}`"));
                let has_both = siblings.iter().any(|other| other.name.eq_ignore_ascii_case(meant));
                let note = if has_both { Note::Unsupported } else { Note::Failed };
                self.layout.notes.push(note(problem));
            }
            _ => {}
        }
    }

    /// Whether `folder` holds only the recorder, which `eve-instr init --recorder` writes for eve to run.
    fn holds_only_recorder(&self, name: &str, folder: &Path) -> bool {
        let Ok(recorder) = Path::new(RECORDER_FILE).strip_prefix(name) else { return false };
        let mut entries = self.project.inputs.list(folder).unwrap_or_default();
        entries.retain(|(path, _)| !ends_in_clutter(path));
        matches!(&entries[..], [(file, _)] if file.ends_with(recorder))
    }

    /// Sorts by name. Entries that share a name are reported and dropped.
    fn unique(
        &mut self,
        mut entries: Vec<DefinitionFile>,
        area: ProblemArea,
    ) -> Vec<DefinitionFile> {
        entries.sort_by(|left, right| self.compare(&left.name, &right.name));
        let mut unique = Vec::new();
        for group in entries.chunk_by(|left, right| left.name == right.name) {
            match group {
                [first, second, ..] => {
                    let other = self.project.name_of(&second.path);
                    let message = format!("and {other} both define `{}`", first.name);
                    let problem = self.project.problem(&first.path, message);
                    self.report(area, problem.fix("rename or remove one of them"));
                }
                _ => unique.extend_from_slice(group),
            }
        }
        unique
    }

    fn compare(&self, left: &str, right: &str) -> Ordering {
        self.collator.compare(left, right).then_with(|| left.cmp(right))
    }

    fn list(&mut self, folder: &Path, area: ProblemArea) -> Vec<DefinitionFile> {
        let entries = self.project.inputs.list(folder).unwrap_or_else(|error| {
            self.report(area, self.project.unreadable(folder, error));
            Vec::new()
        });
        let mut found: Vec<_> =
            entries.into_iter().filter_map(|(path, kind)| self.classify(path, kind)).collect();
        let names: HashSet<_> = found.iter().map(|entry| entry.name.clone()).collect();
        for copy in found.extract_if(.., |entry| is_copy(&entry.name, &names)) {
            let problem =
                self.project.problem(&copy.path, "is not loaded: it looks like a stray copy");
            self.layout
                .notes
                .push(Note::Failed(problem.fix("remove it, or rename it if it is meant")));
        }
        found
    }

    /// Classifies a folder entry, or returns `None` to ignore it. A symlink counts as its target, and a
    /// broken symlink fails later, when it is read.
    fn classify(&self, path: PathBuf, kind: fs::FileType) -> Option<DefinitionFile> {
        let file_name = path.file_name()?.to_string_lossy();
        if is_junk_file(&file_name) || is_companion(&file_name.to_lowercase()) {
            return None;
        }
        if kind.is_symlink() {
            self.project.inputs.note(BuildInput::Kind(path.clone()));
        }
        let (name, form) = match file_name.rsplit_once('.') {
            _ if kind.is_dir() || kind.is_symlink() && path.is_dir() => {
                (&*file_name, FileKind::Folder)
            }
            Some(("", _)) => (&*file_name, FileKind::Other),
            Some((stem, end)) if end.eq_ignore_ascii_case("md") => (stem, FileKind::Markdown),
            Some((stem, end)) if may_define(&end.to_lowercase()) => (stem, FileKind::Module),
            _ => (&*file_name, FileKind::Other),
        };
        let source = relative_path(&self.project.agent, &path).into();
        Some(DefinitionFile { source, name: name.into(), form, path: path.clone() })
    }

    fn pass_over(&mut self, path: &Path, why: &str) {
        self.layout.notes.push(Note::Unsupported(self.project.problem(path, why)));
    }

    /// A problem found here is always a mistake. `assemble` leaves out the files that fail to evaluate.
    fn report(&mut self, area: ProblemArea, problem: Diagnostic) {
        match area {
            ProblemArea::Prompt => self.layout.problems.push(problem),
            ProblemArea::Tools | ProblemArea::Settings => {
                let (file, is_settings) = (problem.file.clone(), area == ProblemArea::Settings);
                self.layout.left_out.push(LeftOut { file, is_settings, is_mistake: true });
                self.layout.notes.push(Note::Failed(problem));
            }
        }
    }
}

/// The part of the agent that has a problem. A `Prompt` problem (an instruction or a skill) always stops the
/// build. `Loader::allow_broken` tolerates the other kinds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ProblemArea {
    Prompt,
    Tools,
    Settings,
}
