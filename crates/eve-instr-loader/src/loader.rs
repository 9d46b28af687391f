//! The way in: options, and the three ways to get a build.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use eve_instr_model::{Digest, Hasher, manifest::Manifest};

use crate::{
    Build, LoadError,
    cache::{self, Record},
    discovery, draft,
    inputs::{Inputs, Variables},
    project::{self, Project},
    script::{Evaluator, Scripting},
};

/// Loads the agent of one project.
///
/// Its methods block, and may be called inside or outside a Tokio runtime. All agents that come
/// from one loader, or from its clones, share one pool of JavaScript engines.
#[derive(Clone)]
#[must_use]
pub struct Loader {
    folder: PathBuf,
    variables: Variables,
    scripting: Scripting,
}

impl Loader {
    /// A loader for the project in `folder`. The agent is in its `agent/`, else in the folder itself.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), variables: None, scripting: Scripting::new() }
    }

    /// Gives modules these environment variables in place of the process's. The project's `.env`
    /// files still lie beneath them.
    #[cfg(feature = "typescript")]
    pub fn environment(
        self,
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self { variables: Some(Arc::new(variables.collect())), ..self }
    }

    /// Sets the bounds on the agent's code.
    #[cfg(feature = "typescript")]
    pub fn limits(mut self, limits: crate::Limits) -> Self {
        self.scripting.set_limits(limits);
        self
    }

    /// Answers for a module from Rust. `module` is a file's path from the agent folder, such as
    /// `lib/db.ts`, or a package's name. The module is never read, so its imports need not resolve.
    #[cfg(feature = "typescript")]
    pub fn stand_in(mut self, module: impl Into<String>, stand_in: crate::StandIn) -> Self {
        self.scripting.add_stand_in(module.into(), stand_in);
        self
    }

    /// Whether the project holds an agent, even a broken one. Nothing is built or written.
    pub fn has_agent(&self) -> bool {
        self.root().is_ok_and(|root| !discovery::discover(&Project::open(root, None)).is_absent)
    }

    /// Reuses the last build if nothing that it read has changed, and builds otherwise.
    ///
    /// A project that cannot be written to still loads, by building each time.
    pub fn load(&self) -> Result<Build, LoadError> {
        let root = self.root()?;
        self.cached(&root).map_or_else(|| self.build_or(&root, || self.cached(&root)), Ok)
    }

    /// Builds afresh, running every static module again, and keeps the result for [`Loader::load`].
    pub fn build(&self) -> Result<Build, LoadError> {
        self.build_or(&self.root()?, || None)
    }

    /// Reads a manifest file, and none of the agent's sources. The project folder is still where
    /// modules find their `.env` files and whatever they read while they run.
    pub fn load_manifest(&self, file: impl AsRef<Path>) -> Result<Build, LoadError> {
        let path = file.as_ref().to_owned();
        let manifest = match fs::read(&path).map(|bytes| Manifest::from_bytes(&bytes)) {
            Ok(Ok(manifest)) => Arc::new(manifest),
            Ok(Err(source)) => return Err(LoadError::Manifest { path, source }),
            Err(source) => return Err(LoadError::Unreadable { path, source }),
        };
        let key = Digest::default();
        let record = Record { key, inputs: Vec::new(), notes: Vec::new(), manifest };
        Ok(self.revive(&self.root()?, record))
    }

    /// What modules see as `process.env`: the loader's variables over the project's `.env` files.
    /// This is where to look for a model's key.
    #[cfg(feature = "typescript")]
    pub fn variables(&self) -> Result<std::collections::BTreeMap<String, String>, LoadError> {
        Ok(crate::script::environment(&self.root()?, &self.variables)?.into_variables())
    }

    /// Where the project's `.eve-instr/` folder is, or would be.
    pub fn state_folder(&self) -> io::Result<PathBuf> {
        Ok(project::find_root(&self.folder)?.join(cache::STATE_FOLDER))
    }

    /// Makes the state folder if need be. It ignores itself in git and is private to its owner.
    pub fn create_state_folder(&self) -> io::Result<PathBuf> {
        cache::state_folder(&project::find_root(&self.folder)?)
    }

    fn root(&self) -> Result<PathBuf, LoadError> {
        project::find_root(&self.folder)
            .map_err(|source| LoadError::Unreadable { path: self.folder.clone(), source })
    }

    fn cached(&self, root: &Path) -> Option<Build> {
        Some(self.revive(root, cache::read(root, self.key(root))?)).filter(Build::is_current)
    }

    /// Builds, unless `built_meanwhile` has a build by the time that it is this process's turn.
    fn build_or(
        &self,
        root: &Path,
        built_meanwhile: impl FnOnce() -> Option<Build>,
    ) -> Result<Build, LoadError> {
        let project = Project::open(root.into(), self.variables.clone());
        let layout = discovery::discover(&project);
        // A folder that holds no agent gets no state folder.
        let _lock = layout.problems.is_empty().then(|| cache::lock(root));
        if let Some(build) = built_meanwhile() {
            return Ok(build);
        }
        let modules = Evaluator::new(&project, &self.scripting, &self.variables);
        let draft = draft::write(&project, layout, modules)?;
        let record = Record {
            key: self.key(root),
            inputs: project.inputs.answers(),
            notes: draft.notes,
            manifest: Arc::new(draft.manifest),
        };
        if !draft.is_provisional {
            // Without the cache, the next load builds again.
            cache::write(root, &record).ok();
        }
        Ok(self.revive(root, record))
    }

    fn revive(&self, root: &Path, record: Record) -> Build {
        Build {
            manifest: record.manifest,
            notes: record.notes,
            inputs: Inputs::new(self.variables.clone(), record.inputs),
            root: root.into(),
            variables: self.variables.clone(),
            scripting: self.scripting.clone(),
        }
    }

    fn key(&self, root: &Path) -> Digest {
        let mut hasher = Hasher::default();
        hasher.field(env!("CARGO_PKG_VERSION")).field(env!("SOURCE_FINGERPRINT"));
        hasher.field(root.as_os_str().as_encoded_bytes()).field(self.scripting.cache_key()).finish()
    }
}
