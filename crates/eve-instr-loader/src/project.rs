//! Where an agent's files are, and how they are read as text.

use std::{
    collections::{BTreeSet, VecDeque},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use eve_instr_model::{AGENT_FOLDER, path_in_agent};
use eve_instr_script::relative_path;

use crate::{
    Diagnostic, ReadError, decode_text,
    inputs::{BuildInput, BuildInputs, CustomEnv},
    manifest::ProjectInfo,
    state_folder::STATE_FOLDER,
};

/// The folder of an agent's subagents. It is matched in any letter case.
const SUBAGENTS: &str = "subagents";

/// A project as one build sees it. Every read through this type becomes an input of that build.
#[derive(Clone)]
pub(crate) struct Project {
    pub(crate) root: PathBuf,
    /// The agent folder: `agent/` if it exists, else the root. For a subagent, the subagent's folder.
    pub(crate) agent: PathBuf,
    pub(crate) subagent: Option<String>,
    pub(crate) inputs: Arc<BuildInputs>,
}

/// The canonical root of the project at `folder`, which may also be a project's `agent/` folder.
pub(crate) fn find_root(folder: &Path) -> io::Result<PathBuf> {
    // On Windows, `dunce` leaves off `\\?\`, so the root matches the paths that imports resolve to.
    let folder = dunce::canonicalize(folder)?;
    let is_project = |folder: &Path| {
        ["package.json", "eve.d.ts", STATE_FOLDER].iter().any(|mark| folder.join(mark).exists())
    };
    let agent_of = |parent: &Path| {
        let inputs = BuildInputs::new(CustomEnv::default());
        dunce::canonicalize(folder_named(&inputs, parent, AGENT_FOLDER)?).ok()
    };
    let is_agent_of = |parent: &&Path| {
        !is_project(&folder)
            && is_project(parent)
            && agent_of(parent).as_ref() == Some(&folder)
            && agent_of(&folder).is_none()
    };
    Ok(folder.parent().filter(is_agent_of).unwrap_or(&folder).into())
}

/// The folder in `parent` that has this `name`, in any letter case.
fn folder_named(inputs: &BuildInputs, parent: &Path, name: &str) -> Option<PathBuf> {
    let is_wanted = |path: &PathBuf| {
        path.file_name().is_some_and(|found| found.eq_ignore_ascii_case(name)) && {
            inputs.note(BuildInput::Kind(path.clone()));
            path.is_dir()
        }
    };
    // Listing the parent is a last resort, since any new file there would then trigger a rebuild.
    let listed = || inputs.list(parent).ok()?.into_iter().map(|(path, _)| path).find(is_wanted);
    Some(parent.join(name)).filter(is_wanted).or_else(listed)
}

impl ProjectInfo {
    /// Makes a path from the project root relative to the folder of the agent that was built. `None` if a
    /// subagent was built, and the path is outside its folder.
    pub fn path_in_built_agent<'a>(&self, path: &'a str) -> Option<&'a str> {
        let mut steps = self.subagent.iter().flat_map(|name| name.split('/'));
        steps.try_fold(path_in_agent(path), |path, step| {
            let (_, inner) =
                path.split_once('/').filter(|(first, _)| first.eq_ignore_ascii_case(SUBAGENTS))?;
            inner.strip_prefix(step)?.strip_prefix('/')
        })
    }
}

impl Project {
    pub(crate) fn open(root: PathBuf, variables: CustomEnv) -> Self {
        Self::with_inputs(root, Arc::new(BuildInputs::new(variables)))
    }

    /// The project's main agent. Reads through it are inputs of this same build.
    pub(crate) fn main_agent(&self) -> Self {
        Self::with_inputs(self.root.clone(), self.inputs.clone())
    }

    fn with_inputs(root: PathBuf, inputs: Arc<BuildInputs>) -> Self {
        let agent = folder_named(&inputs, &root, AGENT_FOLDER).unwrap_or_else(|| root.clone());
        Self { root, agent, subagent: None, inputs }
    }

    /// Makes the subagent `name` the agent to build. `a/b` names a subagent of `a`.
    pub(crate) fn enter_subagent(mut self, name: &str) -> Result<Self, Diagnostic> {
        for step in name.split('/') {
            let folders = self.subagent_folders(&self.agent);
            let names: Vec<_> =
                folders.iter().filter_map(|path| path.file_name()?.to_str()).collect();
            let Some(folder) = folders.iter().find(|path| path.file_name() == Some(step.as_ref()))
            else {
                let problem =
                    self.problem(&self.agent.join(SUBAGENTS), format!("has no folder `{step}`"));
                return Err(match names.is_empty() {
                    true => problem.fix("only a subagent with a folder of its own can be loaded"),
                    false => {
                        problem.fix(format!("name one of these subagents: {}", names.join(", ")))
                    }
                });
            };
            self.agent = folder.clone();
        }
        Ok(Self { subagent: Some(name.into()), ..self })
    }

    /// The name of each subagent that has a folder, the least nested first.
    pub(crate) fn subagents(&self) -> Vec<String> {
        let (mut names, mut seen) = (Vec::new(), BTreeSet::new());
        let mut waiting = VecDeque::from([(String::new(), self.agent.clone())]);
        while let Some((prefix, agent)) = waiting.pop_front() {
            // A link may lead back to a folder above it.
            if !seen.insert(agent.canonicalize().ok()) {
                continue;
            }
            for folder in self.subagent_folders(&agent) {
                let name = format!("{prefix}{}", folder.file_name().unwrap_or_default().display());
                waiting.push_back((format!("{name}/"), folder));
                names.push(name);
            }
        }
        names
    }

    fn subagent_folders(&self, agent: &Path) -> Vec<PathBuf> {
        let parent = folder_named(&self.inputs, agent, SUBAGENTS);
        let entries = parent.and_then(|it| self.inputs.list(&it).ok()).unwrap_or_default();
        entries
            .into_iter()
            .map(|(path, _)| path)
            .filter(|path| path.is_dir() && !crate::discovery::ends_in_clutter(path))
            .collect()
    }

    /// The name of `path` in manifests and messages, which does not depend on where the project is.
    pub(crate) fn name_of(&self, path: &Path) -> String {
        relative_path(&self.root, path)
    }

    pub(crate) fn problem(&self, path: &Path, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(self.name_of(path), message)
    }

    pub(crate) fn unreadable(&self, path: &Path, error: impl Into<ReadError>) -> Diagnostic {
        error.into().in_file(self.name_of(path))
    }

    pub(crate) fn read_text(&self, path: &Path) -> Result<String, Diagnostic> {
        self.read_with(path, decode_text)
    }

    pub(crate) fn read_with(
        &self,
        path: &Path,
        decode: fn(&[u8]) -> Result<String, ReadError>,
    ) -> Result<String, Diagnostic> {
        let bytes = self.inputs.read(path).map_err(|error| self.unreadable(path, error))?;
        decode(&bytes).map_err(|error| self.unreadable(path, error))
    }
}
