//! From the global options to an agent, a store, a model and a runtime.

mod agent;
mod model;

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use eve_instr_loader::Loader;
use eve_instr_model::{Agent, SessionId};
use eve_instr_runtime::{Runtime, RuntimeBuilder, Session};
use eve_instr_store::{HistoryStore, MemoryStore, PostgresStore, SessionSummary, SqliteStore};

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
}

/// Whether a command may make the store, if there is none yet.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Create,
    Existing,
}

impl Project {
    pub(crate) fn new(options: Options) -> Self {
        Self { loader: agent::loader(&options), options }
    }

    /// A runtime that can call the model.
    pub(crate) async fn connected(&self, agent: Agent, access: Access) -> Result<Runtime> {
        let model = self.required_route(&agent)?.connect()?;
        Ok(self.builder(agent, access).await?.model(model).build())
    }

    /// A runtime for stored sessions alone, which works however broken the agent's files are.
    pub(crate) async fn stored(&self) -> Result<Runtime> {
        Ok(self.builder(Agent::builder().build()?, Access::Existing).await?.build())
    }

    pub(crate) async fn builder(&self, agent: Agent, access: Access) -> Result<RuntimeBuilder> {
        fn set<T>(
            builder: RuntimeBuilder,
            value: Option<T>,
            setter: fn(RuntimeBuilder, T) -> RuntimeBuilder,
        ) -> RuntimeBuilder {
            value.into_iter().fold(builder, setter)
        }

        let options = &self.options;
        let mut builder = Runtime::builder(agent, self.store(access).await?);
        builder =
            set(builder, options.context_window.map(u64::from), RuntimeBuilder::context_window);
        builder = set(builder, options.resolver_timeout, RuntimeBuilder::resolver_timeout);
        builder = set(builder, options.tool_timeout, RuntimeBuilder::tool_timeout);
        builder = set(builder, options.lock_timeout, RuntimeBuilder::lock_timeout);
        builder = set(builder, options.max_steps, RuntimeBuilder::max_steps);
        Ok(builder.restore_context(options.restore_context))
    }

    pub(crate) fn session(&self, runtime: &Runtime, id: SessionId) -> Session {
        match &self.options.tenant {
            Some(tenant) => runtime.tenant(tenant.clone()).session(id),
            None => runtime.session(id),
        }
    }

    pub(crate) async fn sessions(&self, runtime: &Runtime) -> Result<Vec<SessionSummary>> {
        Ok(match &self.options.tenant {
            Some(tenant) => runtime.tenant(tenant.clone()).sessions().await?,
            None => runtime.sessions().await?,
        })
    }

    pub(crate) async fn session_or_latest(
        &self,
        runtime: &Runtime,
        id: Option<SessionId>,
    ) -> Result<Session> {
        let id = match id {
            Some(id) => id,
            None => {
                let latest = self.sessions(runtime).await?.into_iter().next();
                latest.context("there are no sessions yet; `eve-instr send` starts one")?.session
            }
        };
        Ok(self.session(runtime, id))
    }

    /// The session that a turn names, or else a new one.
    pub(crate) async fn session_for(&self, runtime: &Runtime, turn: &TurnArgs) -> Result<Session> {
        if turn.is_for_new_session() {
            return Ok(self.session(runtime, format!("{:012x}", fastrand::u64(..1 << 48)).parse()?));
        }
        self.session_or_latest(runtime, turn.session.clone()).await
    }

    async fn store(&self, access: Access) -> Result<Arc<dyn HistoryStore>> {
        const DEFAULT_FILE: &str = "sessions.db";
        let path = match self.options.store.as_deref() {
            Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => {
                return Ok(Arc::new(PostgresStore::connect(url).await?));
            }
            // The value is not repeated, as it may hold a password.
            Some(store) if store.is_empty() || resembles_address(store) => {
                bail!(Usage(NOT_A_STORE))
            }
            Some(path) => path.into(),
            None if access == Access::Existing => self.loader.state_folder()?.join(DEFAULT_FILE),
            None => {
                let advice =
                    "cannot make .eve-instr/ in the project; name another place with --store";
                self.loader.create_state_folder().context(advice)?.join(DEFAULT_FILE)
            }
        };
        Ok(match access {
            Access::Create => Arc::new(SqliteStore::open(path)?),
            Access::Existing => match SqliteStore::open_existing(&path)? {
                Some(store) => Arc::new(store),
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
