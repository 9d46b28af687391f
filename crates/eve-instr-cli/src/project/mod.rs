//! Builds the agent, store, model and runtime from the global options.

mod model;
mod past_routes;
mod sessions;
mod store;

use std::{
    cell::{OnceCell, RefCell},
    sync::{Arc, mpsc},
};

use anyhow::{Result, bail};
use eve_instr_loader::{Build, Diagnostic, Limits, LoadError, Loader, Note, Pins};
use eve_instr_model::{Agent, CallOptions, ModelProfile, SessionId, journal::RecordedAgent};
use eve_instr_review::SavedSizes;
use eve_instr_runtime::{Fault, Runtime, RuntimeBuilder, Session};
use eve_instr_store::HistoryStore;

use self::model::ModelSetup;
pub(crate) use self::{
    model::EnvVariables,
    past_routes::ReplayRoutes,
    sessions::{TenantSessions, view_if_any},
    store::StoreOpenMode,
};
use crate::{args::GlobalOptions, shutdown::Shutdown, ui};

/// The project that a command works on, as the global options describe it.
pub(crate) struct Project {
    options: GlobalOptions,
    pub(crate) loader: Loader,
    /// Carries faults from the runtime's callback to the code that shows a turn.
    faults: (mpsc::Sender<Fault>, mpsc::Receiver<Fault>),
    shutdown: OnceCell<Shutdown>,
    variables: RefCell<Option<EnvVariables>>,
}

impl Project {
    pub(crate) fn new(options: GlobalOptions) -> Self {
        Self {
            loader: loader(&options, options.subagent.as_deref()),
            options,
            faults: mpsc::channel(),
            shutdown: OnceCell::new(),
            variables: RefCell::default(),
        }
    }

    /// The environment and `.env` variables, which are read on first use and then cached.
    pub(crate) fn variables(&self) -> Result<EnvVariables> {
        let known = self.variables.borrow().clone();
        known.map_or_else(|| self.reread_variables(), Ok)
    }

    /// Rereads the `.env` files, and updates the cached variables.
    pub(crate) fn reread_variables(&self) -> Result<EnvVariables> {
        let variables = Arc::new(self.loader.variables()?);
        self.variables.replace(Some(variables.clone()));
        Ok(variables)
    }

    fn models(&self) -> Result<ModelSetup<'_>> {
        Ok(ModelSetup { options: &self.options, variables: self.variables()? })
    }

    pub(crate) fn past_routes(&self, agent: &Agent, is_model_typed: bool) -> Result<ReplayRoutes> {
        ReplayRoutes::new(self.models()?, agent, is_model_typed)
    }

    async fn store(&self, access: StoreOpenMode) -> Result<Arc<dyn HistoryStore>> {
        // Stored sessions can be read even while a `.env` file is broken.
        self.options.refuse_any_in_env_files(&self.variables().unwrap_or_default())?;
        store::open(&self.options, &self.loader, access).await
    }

    /// Returns the SIGTERM handler, installing it on first use. Until then no turn runs, so SIGTERM may kill.
    pub(crate) fn shutdown(&self) -> &Shutdown {
        let timeout = self.options.shutdown_timeout.0;
        self.shutdown.get_or_init(|| Shutdown::listen(timeout))
    }

    /// Loads the build, leaving out any tool or `agent.ts` that has an error.
    pub(crate) fn load(&self) -> Result<Build> {
        self.load_and_warn(&self.loader)
    }

    fn load_and_warn(&self, loader: &Loader) -> Result<Build> {
        let build = self.load_with(loader)?;
        self.warn_about_model_options(&build);
        Ok(build)
    }

    /// Warns about the `modelOptions` that the agent's models will not be sent. A command that needs
    /// a model reports any other problem with that model.
    pub(crate) fn warn_about_model_options(&self, build: &Build) {
        let manifest = build.manifest();
        if manifest.settings.model_options.is_some()
            && let Ok(models) = self.models()
        {
            // Manifests of earlier formats do not name the file.
            let file = manifest.project.model_options_file.as_deref().unwrap_or("agent.ts");
            models.warn_about_options(file, &manifest.settings);
        }
    }

    /// Loads the build, and fails if a tool or `agent.ts` has an error.
    pub(crate) fn load_strict(&self) -> Result<Build> {
        self.load_and_warn(&self.strict_loader())
    }

    fn strict_loader(&self) -> Loader {
        self.loader.clone().allow_broken(false)
    }

    /// Like [`Self::load_strict`], but built afresh, so that the manifest lists the source files.
    pub(crate) fn rebuild_strict(&self) -> Result<Build> {
        match self.options.manifest {
            Some(_) => self.load_strict(),
            None => {
                Ok(self.strict_loader().build().inspect(|it| self.warn_about_model_options(it))?)
            }
        }
    }

    /// The sizes of what eve adds to a prompt, as the project has saved them.
    pub(crate) fn saved_sizes(&self) -> Result<SavedSizes> {
        Ok(SavedSizes::read(self.loader.root()?)?)
    }

    /// The profile of the model that `--model` or `agent` names. With no route, it has only the id, for which
    /// `--prices` may still have a price.
    pub(crate) fn model_profile(&self, agent: &Agent) -> Result<Option<ModelProfile>> {
        Ok(self.models()?.profile(agent))
    }

    /// The subagent that `--subagent` names.
    pub(crate) fn subagent(&self) -> Option<&str> {
        self.options.subagent.as_deref()
    }

    /// Loads a build whose modules get `pins` in place of the clock and the network. Any broken file fails.
    pub(crate) fn load_pinned(
        &self,
        pins: Pins,
        subagent: Option<&str>,
    ) -> Result<Build, LoadError> {
        let loader = self.strict_loader().pinned(pins);
        self.load_with(&subagent.into_iter().fold(loader, Loader::subagent))
    }

    /// Loads the agent that eve records under `name`, where `None` is the main agent.
    pub(crate) fn load_recorded(&self, name: Option<&str>) -> Result<Build> {
        if name == self.subagent().map(RecordedAgent::name_of) {
            return self.load();
        }
        let Some(name) = name else { return Ok(loader(&self.options, None).load()?) };
        Ok(loader(&self.options, Some(&self.path_of_recorded(name)?)).load()?)
    }

    /// The name that `--subagent` takes for the subagent that eve records under `name`.
    pub(crate) fn path_of_recorded(&self, name: &str) -> Result<String> {
        let mut paths =
            self.subagent().map(String::from).into_iter().chain(self.loader.subagents()?);
        Ok(paths.find(|path| RecordedAgent::name_of(path) == name).unwrap_or(name.into()))
    }

    fn load_with(&self, loader: &Loader) -> Result<Build, LoadError> {
        match &self.options.manifest {
            Some(file) => loader.load_manifest(file),
            None => loader.load(),
        }
    }

    /// The agent of `build`. Warns about each file that the build left out.
    pub(crate) fn agent(build: &Build) -> Result<Agent> {
        for note in build.notes() {
            if let Note::Failed(problem) | Note::Incompatible(problem) = note {
                ui::diagnostic(ui::MessageLevel::Warning, problem);
            }
        }
        Ok(build.agent()?)
    }

    /// The failures of tools, captures and summaries that have not been shown yet.
    pub(crate) fn faults(&self) -> impl Iterator<Item = Fault> {
        self.faults.1.try_iter()
    }

    /// Opens the store, with a runtime that has the clients to call the model.
    pub(crate) async fn connected(
        &self,
        build: &Build,
        access: StoreOpenMode,
    ) -> Result<TenantSessions> {
        let (agent, models) = (Self::agent(build)?, self.models()?);
        // A broken `agent.ts` may hold settings that restrict where prompts are sent, so call no model.
        if let Some(Diagnostic { file, .. }) = build.settings_mistake()
            && !models.is_offline(&agent)
        {
            bail!(
                "no model is called while {file} has a mistake, since its settings would not apply; \
                 put it right, or try the agent with `--model echo`"
            );
        }
        models.require(&agent)?;
        let with_clients = models.source(&agent, true)?;
        Ok(self.sessions(with_clients(self.builder(agent, access).await?).build()))
    }

    /// Opens a stored session on a runtime that has the agent and can call its model.
    pub(crate) async fn connected_session(&self, id: SessionId) -> Result<Session> {
        Ok(self.connected(&self.load()?, StoreOpenMode::Existing).await?.tenant.session(id))
    }

    /// Opens the store, with a runtime that has the model's profile, if a model is named. The runtime has no
    /// client, so it needs no API key.
    pub(crate) async fn unconnected(
        &self,
        agent: Agent,
        access: StoreOpenMode,
    ) -> Result<TenantSessions> {
        let with_profiles = self.models()?.source(&agent, false)?;
        Ok(self.sessions(with_profiles(self.builder(agent, access).await?).build()))
    }

    /// Opens the store, with a runtime that runs the agent's code and has no model.
    pub(crate) async fn without_models(
        &self,
        agent: Agent,
        access: StoreOpenMode,
    ) -> Result<TenantSessions> {
        Ok(self.sessions(self.builder(agent, access).await?.build()))
    }

    /// Fails unless the options or the agent choose a model.
    pub(crate) fn require_model(&self, agent: &Agent) -> Result<()> {
        self.models()?.require(agent)
    }

    /// Opens the store without loading the agent, so that sessions can be read even if the agent is broken.
    pub(crate) async fn stored(&self, access: StoreOpenMode) -> Result<TenantSessions> {
        Ok(self.sessions(Runtime::for_store(self.store(access).await?)))
    }

    /// The stored session `id`, or else the latest.
    pub(crate) async fn stored_session(&self, id: impl Into<Option<SessionId>>) -> Result<Session> {
        self.stored(StoreOpenMode::Existing).await?.named_or_latest(id.into()).await
    }

    /// Like `stored`, but opens the default store of each subagent, paired with the subagent's name.
    pub(crate) fn subagent_stores(&self) -> Result<Vec<(String, TenantSessions)>> {
        let stores = store::of_subagents(&self.options, &self.loader)?;
        let open = |store| self.sessions(Runtime::for_store(Arc::new(store)));
        Ok(stores.into_iter().map(|(name, store)| (name, open(store))).collect())
    }

    async fn builder(&self, agent: Agent, access: StoreOpenMode) -> Result<RuntimeBuilder> {
        let options = &self.options;
        let mut call = CallOptions::default();
        (call.temperature, call.max_output_tokens) =
            (options.temperature, options.max_output_tokens.map(u64::from));
        let faults = self.faults.0.clone();
        let mut builder = Runtime::builder(agent, self.store(access).await?)
            .call_options(call)
            .resolver_timeout(options.resolver_timeout.0)
            .tool_timeout(options.tool_timeout.0)
            .live_sessions(options.live_sessions)
            .max_steps(options.max_steps)
            .on_fault(move |fault| _ = faults.send(fault));
        if let Some(tokens) = options.context_window {
            builder = builder.context_window(tokens.into());
        }
        if let Some(limit) = options.lock_timeout {
            builder = builder.lock_timeout(limit.0);
        }
        if let Some(tokens) = options.result_budget {
            builder = builder.result_budget(tokens.into());
        }
        Ok(if options.restore_context { builder.restore_context(true) } else { builder })
    }

    fn sessions(&self, runtime: Runtime) -> TenantSessions {
        TenantSessions { tenant: runtime.tenant_or_none(self.options.tenant.clone()), runtime }
    }
}

fn loader(options: &GlobalOptions, subagent: Option<&str>) -> Loader {
    let limits = Limits {
        module_deadline: options.module_timeout.0,
        // The engine must interrupt a busy loop before the resolver's deadline, or the error cannot name
        // the loop's line.
        busy_time: options.script_cpu_time.map_or(options.resolver_timeout.0 / 3 * 2, |it| it.0),
        memory_bytes: usize::from(options.script_memory) << 20,
        stack_bytes: usize::from(options.script_stack) << 20,
        engines: options.max_engines.into(),
        idle_engines: options.idle_engines.into(),
    };
    let warn = |warning: &Diagnostic| ui::diagnostic(ui::MessageLevel::Warning, warning);
    let mut loader = Loader::new(".").limits(limits).allow_broken(true).on_warning(warn);
    if let Some(name) = subagent {
        loader = loader.subagent(name);
    }
    match options.engine {
        Some(engine) => loader.engine(engine),
        None => loader,
    }
}
