//! The handle to all that one tenant has stored.

use std::sync::Arc;

use eve_instr_model::{SessionId, TenantId};
use eve_instr_store::SessionKey;

use crate::{Session, runtime::SharedRuntime};

/// A [`Runtime`](crate::Runtime) restricted to one tenant. It cannot reach other tenants or deploy an agent.
#[derive(derive_more::Debug, Clone)]
#[debug("Tenant({id:?})")]
pub struct Tenant {
    pub(crate) shared: Arc<SharedRuntime>,
    pub(crate) id: Option<TenantId>,
}

impl Tenant {
    /// The tenant's id, or `None` for [`Runtime::no_tenant`](crate::Runtime::no_tenant).
    pub fn id(&self) -> Option<&TenantId> {
        self.id.as_ref()
    }

    /// A handle to one of the tenant's sessions. The session is created by its first delivery.
    pub fn session(&self, session: SessionId) -> Session {
        let key = SessionKey { tenant: self.id.clone(), session };
        Session::new(self.shared.clone(), key)
    }
}
