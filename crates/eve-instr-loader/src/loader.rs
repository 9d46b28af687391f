//! The crate's entry point: the options, and the three ways to get a build.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use eve_instr_model::{Digest, Hasher, escape_for_terminal};

use crate::{
    Build, Diagnostic, LoadError, Note,
    assemble::{UNLOADED_APPROVAL, assemble},
    cache::{self, BuildRecord, CacheSlot},
    discovery, eve_version,
    inputs::CustomEnv,
    manifest::{ApprovalBody, LeftOut, Manifest},
    project::{self, Project},
    scripts::{self, EngineOptions},
    source_files,
    state_folder::{self, STATE_FOLDER},
};

const SEE_SOURCES: &str = "build the agent from its sources to see why";

/// The callback for warnings that are not in a build's notes.
pub(crate) type WarningCallback = dyn Fn(&Diagnostic) + Send + Sync;

/// Loads the agent of one project.
///
/// Its methods block, and may be called inside or outside a Tokio runtime. All agents that come
/// from one loader, or from its clones, share one pool of built-in JavaScript engines.
#[derive(derive_more::Debug, Clone)]
#[debug("Loader({folder:?})")]
#[must_use]
pub struct Loader {
    folder: PathBuf,
    subagent: Option<String>,
    pub(crate) variables: CustomEnv,
    /// `None` until [`Loader::allow_broken`] is called.
    allows_broken: Option<bool>,
    pub(crate) warn: Arc<WarningCallback>,
    pub(crate) engines: EngineOptions,
}

impl Loader {
    /// A loader for the project in `folder`. The agent is in `agent/` if that exists, else in `folder`.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            subagent: None,
            variables: None,
            allows_broken: None,
            warn: Arc::new(|warning: &Diagnostic| {
                tracing::warn!("{}", escape_for_terminal(&warning.to_string()));
            }),
            engines: EngineOptions::default(),
        }
    }

    /// Loads the agent in `subagents/NAME` in place of the main agent, with the project's `.env`
    /// files, `package.json` and packages. `a/b` names a subagent of `a`. Its builds are not cached.
    pub fn subagent(self, name: impl Into<String>) -> Self {
        Self { subagent: Some(name.into()), ..self }
    }

    /// Sets whether a broken tool or `agent.ts` is left out with a note. By default, such a mistake fails the
    /// load, except from a manifest file, whose build allowed it. Check [`Build::settings_mistake`] before you
    /// call a model.
    pub fn allow_broken(self, allow: bool) -> Self {
        Self { allows_broken: Some(allow), ..self }
    }

    /// Sets the callback for warnings that are not in a build's notes: another process's stalled
    /// build, an unsupported API that running code used, and a definition that differs from the
    /// build's. Each is reported once. The callback may run on any thread. The default logs with
    /// `tracing`.
    pub fn on_warning(self, report: impl Fn(&Diagnostic) + Send + Sync + 'static) -> Self {
        Self { warn: Arc::new(report), ..self }
    }

    /// Gives modules these environment variables in place of the process's. The project's `.env`
    /// files still apply, with lower priority.
    #[cfg(feature = "typescript")]
    pub fn environment(
        self,
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self { variables: Some(Arc::new(variables.collect())), ..self }
    }

    /// Chooses the JavaScript engine, overriding `"eve-instr": { "engine": … }` in the project's
    /// `package.json`. The default is the built-in engine.
    #[cfg(feature = "typescript")]
    pub fn engine(mut self, engine: crate::EngineKind) -> Self {
        self.engines.engine = Some(engine);
        self
    }

    /// Sets whether any session of the same tenant may reuse a built-in engine once a turn has ended. This
    /// saves loading the modules for each session, but sessions then share module variables, as in eve. By
    /// default each session has its own engine.
    #[cfg(feature = "typescript")]
    pub fn reuse_engines(mut self, reuse: bool) -> Self {
        self.engines.set_reuse(reuse);
        self
    }

    /// Sets the resource limits for the agent's code.
    #[cfg(feature = "typescript")]
    pub fn limits(mut self, limits: crate::Limits) -> Self {
        self.engines.set_limits(limits);
        self
    }

    /// Replaces a module with Rust functions. `module` is a file's path from the agent folder, such
    /// as `lib/db.ts`, or a package's name. The module is never read, so its imports need not
    /// resolve.
    ///
    /// ```
    /// use eve_instr_loader::{Loader, StandIn};
    ///
    /// let db = StandIn::new()
    ///     .function("planOf", async |(customer,): (String,)| Ok(format!("{customer}: gold")));
    /// let loader = Loader::new("my-project").stand_in("lib/db.ts", db);
    /// ```
    #[cfg(feature = "typescript")]
    pub fn stand_in(mut self, module: impl Into<String>, stand_in: crate::StandIn) -> Self {
        self.engines.add_stand_in(module.into(), stand_in);
        self
    }

    /// Gives modules `pins` in place of the clock, random values and the network, at build time and run time.
    /// The build is cached separately from the real build, keyed by the pins' seed and time. It is not cached
    /// if the pins are live or a module makes a request.
    #[cfg(feature = "typescript")]
    pub fn pinned(mut self, pins: crate::Pins) -> Self {
        self.engines.set_pins(pins);
        self
    }

    /// Whether the project holds an agent, even a broken one. Nothing is built or written.
    pub fn has_agent(&self) -> bool {
        self.project().is_ok_and(|project| !discovery::discover(&project).is_absent)
    }

    /// Whether eve is installed in the project or in a folder above it. The project need not exist yet.
    pub fn has_eve(&self) -> bool {
        let nearest = self.folder.ancestors().find_map(|folder| {
            // The last ancestor of a relative path is empty.
            project::find_root(&Path::new(".").join(folder)).ok()
        });
        nearest.and_then(|root| eve_version::installed(&Project::open(root, None))).is_some()
    }

    /// Reuses the last build if nothing that it read has changed, and builds otherwise.
    ///
    /// A project that cannot be written to still loads, by building each time.
    pub fn load(&self) -> Result<Build, LoadError> {
        let root = self.root()?;
        let record = match self.cached(&root) {
            Some(record) => record,
            None => self.build_or(&self.project()?, || self.cached(&root)),
        };
        self.accept(root, record, false)
    }

    /// Builds afresh, running every static module again, and keeps the result for [`Loader::load`].
    ///
    /// The manifest also lists the project's source files, so use this method for builds to ship or compare.
    pub fn build(&self) -> Result<Build, LoadError> {
        let project = self.project()?;
        let mut build =
            self.accept(project.root.clone(), self.build_or(&project, || None), false)?;
        Arc::make_mut(&mut build.record.manifest).project.files =
            Some(source_files::list(&project));
        Ok(build)
    }

    /// Reads a manifest file, and none of the agent's sources. Running modules still find their
    /// `.env` files, and any other file that they read, in the project folder.
    pub fn load_manifest(&self, file: impl AsRef<Path>) -> Result<Build, LoadError> {
        let path = file.as_ref().to_owned();
        let manifest = match fs::read(&path).map(|bytes| Manifest::from_bytes(&bytes)) {
            Ok(Ok(manifest)) => Arc::new(manifest),
            Ok(Err(source)) => return Err(LoadError::Manifest { path, source }),
            Err(source) => return Err(LoadError::Unreadable { path, source }),
        };
        // Two agents must not be compared as one, or share sessions.
        let problem = |message| Diagnostic::new(path.to_string_lossy(), message);
        match (&self.subagent, &manifest.project.subagent) {
            (Some(wanted), found) if found.as_ref() != Some(wanted) => {
                let problem = problem(format!("is not a manifest of the subagent `{wanted}`"));
                return Err(problem.fix("build a manifest for that subagent").into());
            }
            (None, Some(found)) => {
                let problem = problem(format!("is a manifest of the subagent `{found}`"));
                return Err(problem
                    .fix(format!("add --subagent {found}, or use `Loader::subagent`"))
                    .into());
            }
            _ => {}
        }
        let mut notes = Vec::from_iter(manifest.left_out.iter().map(note_from_manifest));
        if manifest.approval.contains(&ApprovalBody::Unloaded) {
            let problem = Diagnostic::new(path.to_string_lossy(), UNLOADED_APPROVAL);
            notes.push(Note::Failed(problem.fix(SEE_SOURCES)));
        }
        let record =
            BuildRecord { notes, version: manifest.digest(), manifest, ..BuildRecord::default() };
        self.accept(self.root()?, record, true)
    }

    /// The variables that modules see as `process.env`: the loader's variables, which override the project's
    /// `.env` files. Look here for a model's API key.
    #[cfg(feature = "typescript")]
    pub fn variables(&self) -> Result<std::collections::BTreeMap<String, String>, LoadError> {
        Ok(scripts::environment(&self.root()?, &self.variables)?.into_variables())
    }

    /// Where the project's `.eve-instr/` folder is, or would be.
    pub fn state_folder(&self) -> io::Result<PathBuf> {
        Ok(project::find_root(&self.folder)?.join(STATE_FOLDER))
    }

    /// Creates the state folder if it is missing. Git ignores the folder, and only its owner can read it.
    pub fn create_state_folder(&self) -> io::Result<PathBuf> {
        state_folder::create(&project::find_root(&self.folder)?)
    }

    /// The project's root: the loader's folder, or its parent if the loader was given an `agent/` folder.
    pub fn root(&self) -> Result<PathBuf, LoadError> {
        project::find_root(&self.folder)
            .map_err(|source| LoadError::Unreadable { path: self.folder.clone(), source })
    }

    /// The folder that holds the agent: `agent/`, else the project's root, or a subagent's folder.
    pub fn agent_folder(&self) -> Result<PathBuf, LoadError> {
        Ok(self.project()?.agent)
    }

    /// The names that [`subagent`](Self::subagent) takes in this project, the least nested first.
    pub fn subagents(&self) -> Result<Vec<String>, LoadError> {
        Ok(Project::open(self.root()?, self.variables.clone()).subagents())
    }

    fn project(&self) -> Result<Project, LoadError> {
        let project = Project::open(self.root()?, self.variables.clone());
        Ok(match &self.subagent {
            Some(name) => project.enter_subagent(name)?,
            None => project,
        })
    }

    fn cached(&self, root: &Path) -> Option<BuildRecord> {
        let slot = CacheSlot::of(root, &self.engines);
        let mut record = slot.read(self.key(root)?, &self.engines.time_limits())?;
        record.inputs.variables = self.variables.clone();
        record.inputs.are_unchanged().then_some(record)
    }

    /// Takes the build lock, and then builds, unless `built_meanwhile` finds another process's build.
    fn build_or(
        &self,
        project: &Project,
        built_meanwhile: impl FnOnce() -> Option<BuildRecord>,
    ) -> BuildRecord {
        let root = &project.root;
        let (layout, key) = (discovery::discover(project), self.key(root));
        // A folder that holds no agent gets no state folder.
        let may_write = key.is_some() && layout.problems.is_empty();
        let _lock = may_write.then(|| cache::lock(root, &*self.warn));
        if let Some(record) = built_meanwhile() {
            return record;
        }
        let record = BuildRecord {
            key: key.unwrap_or_default(),
            ..assemble(project, layout, &self.engines)
        };
        // A quick failure is cheap to retry, so it is not cached. A timeout is, since each retry is slow.
        let is_worth_keeping = match record.passed_limits {
            // A test must not fail again only because the machine was busy once.
            Some(_) => !self.engines.is_pinned(),
            None => record.errors.is_empty() && record.expires.is_none(),
        };
        // Check the key again: a pinned build that made a network request must not be cached.
        if self.key(root).is_none() {
            return record;
        }
        let slot = CacheSlot::of(root, &self.engines);
        if is_worth_keeping && slot.write(&record).is_ok() {
            let compile =
                || scripts::precompile(&self.engines, project, &record.manifest, record.stamp());
            let bytecode = record.errors.is_empty().then(compile).flatten();
            slot.replace(cache::BYTECODE, bytecode.as_deref()).ok();
        } else {
            // Delete the old entry. It may be a failure whose inputs are unchanged, which `load` would reuse.
            slot.replace(cache::BUILD, None).ok();
        }
        record
    }

    /// Turns `record` into a `Build`. Fails if it has errors, or has mistakes while `allow_broken` is off.
    fn accept(
        &self,
        root: PathBuf,
        record: BuildRecord,
        allows_by_default: bool,
    ) -> Result<Build, LoadError> {
        if !record.errors.is_empty() {
            return Err(LoadError::Invalid(record.errors));
        }
        let build = Build { loader: self.clone(), root, record };
        if !self.allows_broken.unwrap_or(allows_by_default) && build.mistakes().next().is_some() {
            return Err(LoadError::Invalid(build.mistakes().cloned().collect()));
        }
        Ok(build)
    }

    /// The key of this loader's builds in the cache, or `None` if they must not be cached.
    fn key(&self, root: &Path) -> Option<Digest> {
        // Only the main agent's build is cached.
        if self.subagent.is_some() {
            return None;
        }
        let mut hasher = Hasher::default();
        hasher.field(env!("CARGO_PKG_VERSION")).field(env!("SOURCE_FINGERPRINT"));
        hasher.field(root.as_os_str().as_encoded_bytes()).field(self.engines.cache_key()?);
        Some(hasher.finish())
    }
}

fn note_from_manifest(left_out: &LeftOut) -> Note {
    let message = "is left out, since it could not be loaded when the manifest was built";
    let problem = Diagnostic::new(&left_out.file, message);
    Note::Failed(problem.fix(SEE_SOURCES))
}
