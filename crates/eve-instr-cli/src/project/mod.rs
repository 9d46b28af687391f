//! From the global options to an agent, a store, a model and a runtime.

mod agent;
mod model;

use std::sync::{Arc, mpsc};

use anyhow::{Context, Result, bail};
use eve_instr_loader::{Build, Loader};
use eve_instr_model::{Agent, CallOptions, SessionId};
use eve_instr_runtime::{Runtime, RuntimeBuilder, Session, Tenant, ToolFault};
use eve_instr_store::{HistoryStore, ListedTenant, MemoryStore, PostgresStore, SqliteStore};

use crate::{
    args::{Options, TurnArgs},
    exit::Usage,
    ui,
};

const NOT_A_STORE: &str = "--store takes a postgres:// URL or a file's path; put ./ before a name \
    that holds `:` or `=`";

pub(crate) struct Project {
    options: Options,
    pub(crate) loader: Loader,
    /// The failures of tools, on their way from a turn to whatever shows it.
    faults: (mpsc::Sender<ToolFault>, mpsc::Receiver<ToolFault>),
}

/// Whether a command may make the store, if there is none yet.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Create,
    Existing,
    /// As `Existing`, but a backup or an erasure must not seem done when `--store` is mistyped, or
    /// the command is run in the wrong folder.
    Required,
}

impl Project {
    pub(crate) fn new(options: Options) -> Self {
        Self { loader: agent::loader(&options), options, faults: mpsc::channel() }
    }

    /// A project's own files must not send its user's keys elsewhere, so no option is read from them.
    /// To pass over one would send prompts or sessions to a place that its author did not mean.
    fn refuse_options_in_env_files(&self) -> Result<()> {
        let variables = self.loader.variables().unwrap_or_default();
        let Options { model, base_url, store, tenant, .. } = &self.options;
        for (is_given, option, name) in [
            (model.is_some(), "--model", "EVE_INSTR_MODEL"),
            (base_url.is_some(), "--base-url", "EVE_INSTR_BASE_URL"),
            (store.is_some(), "--store", "EVE_INSTR_STORE"),
            (tenant.is_some(), "--tenant", "EVE_INSTR_TENANT"),
        ] {
            if variables.get(name).is_some_and(|value| !value.is_empty()) && !is_given {
                bail!(
                    "{name} is set in a .env file, from which no option is read; export it, or pass {option}"
                );
            }
        }
        Ok(())
    }

    /// The failures of tools that have not been shown yet.
    pub(crate) fn tool_faults(&self) -> impl Iterator<Item = ToolFault> {
        self.faults.1.try_iter()
    }

    /// A runtime that can call the model.
    pub(crate) async fn connected(&self, build: &Build, access: Access) -> Result<Runtime> {
        let agent = Self::agent(build)?;
        if self.model_id(&agent) != Some("echo") {
            Self::require_sound_settings(build)?;
        }
        let with_clients = self.clients(&agent)?;
        Ok(with_clients(self.builder(agent, access).await?).build())
    }

    /// A stored session, with the agent and its model.
    pub(crate) async fn connected_session(&self, id: SessionId) -> Result<Session> {
        let runtime = self.connected(&self.load()?, Access::Existing).await?;
        Ok(self.session(&runtime, id))
    }

    /// A runtime that knows its model, if one is named, and has no client for it.
    pub(crate) async fn unconnected(&self, agent: Agent, needs_model: bool) -> Result<Runtime> {
        let needs_route = needs_model && !self.follows_dynamic_model(&agent);
        let route =
            if needs_route { Some(self.required_route(&agent)?) } else { self.route(&agent)? };
        let mut builder = self.builder(agent, Access::Existing).await?;
        if let Some(route) = route {
            builder = builder.model_profile(route.profile().clone());
        }
        Ok(builder.build())
    }

    /// A runtime for stored sessions alone, which works however broken the agent's files are.
    pub(crate) async fn stored(&self, access: Access) -> Result<Runtime> {
        Ok(Runtime::for_store(self.store(access).await?))
    }

    async fn builder(&self, agent: Agent, access: Access) -> Result<RuntimeBuilder> {
        let options = &self.options;
        let mut call = CallOptions::default();
        (call.temperature, call.max_output_tokens) =
            (options.temperature, options.max_output_tokens.map(u64::from));
        let faults = self.faults.0.clone();
        let is_dynamic = self.follows_dynamic_model(&agent);
        let mut builder = Runtime::builder(agent, self.store(access).await?)
            .call_options(call)
            .on_tool_fault(move |fault| drop(faults.send(fault)));
        if is_dynamic {
            builder = self.with_dynamic_profiles(builder)?;
        }
        if let Some(tokens) = options.context_window {
            builder = builder.context_window(tokens.into());
        }
        if let Some(limit) = options.resolver_timeout {
            builder = builder.resolver_timeout(limit);
        }
        if let Some(limit) = options.tool_timeout {
            builder = builder.tool_timeout(limit);
        }
        if let Some(limit) = options.lock_timeout {
            builder = builder.lock_timeout(limit);
        }
        if let Some(limit) = options.max_steps {
            builder = builder.max_steps(limit);
        }
        Ok(if options.restore_context { builder.restore_context(true) } else { builder })
    }

    /// The part of the store that `--tenant` names.
    pub(crate) fn tenant(&self, runtime: &Runtime) -> Tenant {
        match &self.options.tenant {
            Some(tenant) => runtime.tenant(tenant.clone()),
            None => runtime.no_tenant(),
        }
    }

    pub(crate) fn session(&self, runtime: &Runtime, id: SessionId) -> Session {
        self.tenant(runtime).session(id)
    }

    /// Whether any other tenant has sessions in the store.
    pub(crate) async fn shares_store(&self, runtime: &Runtime) -> Result<bool> {
        let own = ListedTenant::from(self.options.tenant.clone());
        Ok(runtime.tenants(None, 2).await?.iter().any(|tenant| *tenant != own))
    }

    pub(crate) async fn session_or_latest(
        &self,
        runtime: &Runtime,
        id: Option<SessionId>,
    ) -> Result<Session> {
        if let Some(id) = id {
            return Ok(self.session(runtime, id));
        }
        let latest = self.tenant(runtime).latest_session().await?;
        latest.context("there are no sessions yet; `eve-instr send` starts one")
    }

    pub(crate) fn new_session(&self, runtime: &Runtime) -> Result<Session> {
        Ok(self.session(runtime, format!("{:012x}", fastrand::u64(..1 << 48)).parse()?))
    }

    /// The session that a turn names, or else a new one.
    pub(crate) async fn session_for(&self, runtime: &Runtime, turn: &TurnArgs) -> Result<Session> {
        if turn.is_for_new_session() {
            return self.new_session(runtime);
        }
        self.session_or_latest(runtime, turn.session.clone()).await
    }

    async fn store(&self, access: Access) -> Result<Arc<dyn HistoryStore>> {
        const DEFAULT_FILE: &str = "sessions.db";
        self.refuse_options_in_env_files()?;
        let path = match self.options.store.as_deref() {
            Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => {
                return Ok(Arc::new(PostgresStore::connect(url).await?));
            }
            // The value is not repeated, as it may hold a password.
            Some(store) if store.is_empty() || resembles_address(store) => {
                bail!(Usage(NOT_A_STORE))
            }
            Some(path) => path.into(),
            None if access != Access::Create => self.loader.state_folder()?.join(DEFAULT_FILE),
            None => {
                let advice =
                    "cannot make .eve-instr/ in the project; name another place with --store";
                self.loader.create_state_folder().context(advice)?.join(DEFAULT_FILE)
            }
        };
        Ok(match access {
            Access::Create => Arc::new(SqliteStore::open(path)?),
            Access::Existing | Access::Required => match SqliteStore::open_existing(&path)? {
                Some(store) => Arc::new(store),
                None if access == Access::Required && self.options.store.is_some() => {
                    bail!("there is no store at {}; check --store", path.display())
                }
                None if access == Access::Required && !self.loader.has_agent() => {
                    bail!(
                        "there is no agent and no store here; go to the project's folder, or name it with -C"
                    )
                }
                None => {
                    if self.options.store.is_some() {
                        let notice = format!("there is no store at {} yet", path.display());
                        ui::say(ui::Level::Warning, notice);
                    }
                    Arc::new(MemoryStore::default())
                }
            },
        })
    }
}

/// A mistyped URL or a connection string must not become the name of a new SQLite file. A single
/// letter before a colon is a drive.
fn resembles_address(store: &str) -> bool {
    let first = store.split(['/', '\\']).next().unwrap_or_default();
    first.find([':', '=']).is_some_and(|at| at > 1)
}
