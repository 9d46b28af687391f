//! The handle to all that one tenant has stored.

use std::sync::Arc;

use eve_instr_model::{SessionId, TenantId};
use eve_instr_store::SessionKey;

use crate::{Session, runtime::SharedRuntime};

/// A [`Runtime`](crate::Runtime) narrowed to one tenant. It has no way to name another, or to deploy.
#[derive(derive_more::Debug, Clone)]
#[debug("Tenant({id:?})")]
pub struct Tenant {
    pub(crate) shared: Arc<SharedRuntime>,
    pub(crate) id: Option<TenantId>,
}

impl Tenant {
    /// The tenant's id, which [`Runtime::no_tenant`](crate::Runtime::no_tenant) lacks.
    pub fn id(&self) -> Option<&TenantId> {
        self.id.as_ref()
    }

    /// A handle to one of the tenant's sessions. It exists once something is sent to it.
    pub fn session(&self, session: SessionId) -> Session {
        let key = SessionKey { tenant: self.id.clone(), session };
        Session::new(self.shared.clone(), key)
    }
}
