//! The handle that a program holds: one agent, one store, many sessions.

use std::sync::Arc;

use eve_instr_model::{Agent, SessionId, TenantId};
use eve_instr_store::HistoryStore;
use parking_lot::RwLock;

use crate::{
    Error, Session, Tenant,
    journal::{Journal, SessionQueues},
    rules::{Deployment, ValidSchemas},
    runtime_builder::RuntimeOptions,
};

/// Runs one agent's sessions. It is cheap to clone, and can be shared between threads.
#[derive(derive_more::Debug, Clone)]
#[debug("Runtime({:?})", self.agent())]
pub struct Runtime {
    pub(crate) shared: Arc<SharedRuntime>,
}

pub(crate) struct SharedRuntime {
    pub(crate) deployment: RwLock<Arc<Deployment>>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) queues: Arc<SessionQueues>,
    pub(crate) valid_schemas: ValidSchemas,
    pub(crate) options: RuntimeOptions,
}

impl Runtime {
    /// A runtime with no agent and no model, for reading, finding, moving and removing stored sessions.
    pub fn for_store(store: Arc<dyn HistoryStore>) -> Self {
        Self::builder(Agent::default(), store).build()
    }

    /// A handle to the sessions of one tenant. It cannot reach any other tenant's sessions.
    pub fn tenant(&self, tenant: TenantId) -> Tenant {
        self.tenant_or_none(Some(tenant))
    }

    /// A handle to the sessions that belong to no tenant.
    pub fn no_tenant(&self) -> Tenant {
        self.tenant_or_none(None)
    }

    /// [`tenant`](Self::tenant) for an id, or else [`no_tenant`](Self::no_tenant).
    pub fn tenant_or_none(&self, id: Option<TenantId>) -> Tenant {
        Tenant { shared: self.shared.clone(), id }
    }

    /// A handle to a session that belongs to no tenant. The session is created by its first delivery.
    pub fn session(&self, session: SessionId) -> Session {
        self.no_tenant().session(session)
    }

    /// Short for [`Tenant::sessions`], for the sessions that belong to no tenant.
    pub async fn sessions(&self) -> Result<Vec<crate::FoundSession>, Error> {
        self.no_tenant().sessions().await
    }

    /// The agent that new turns run on.
    pub fn agent(&self) -> Agent {
        self.shared.deployment.read().agent.clone()
    }

    /// Replaces the agent, for every tenant. A running turn finishes on the agent that it began with.
    pub fn deploy(&self, agent: Agent) {
        let deployment = Arc::new(Deployment::new(agent));
        let _dropped_outside_the_lock =
            std::mem::replace(&mut *self.shared.deployment.write(), deployment);
    }

    /// Refuses new turns from this call on, for every tenant, with [`Error::ShuttingDown`]. The future
    /// completes once all earlier turns have ended or parked, and the program holds no [`Step`](crate::Step).
    ///
    /// To bound the wait, put a timeout around it. A turn that is then cut off can be resumed.
    pub fn shutdown(&self) -> impl Future<Output = ()> + use<> {
        self.shared.queues.close()
    }
}
