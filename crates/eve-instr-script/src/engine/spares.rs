//! Idle instances that any session of the same tenant may reuse.

use std::{collections::VecDeque, sync::Arc};

use eve_instr_model::TenantId;
use parking_lot::Mutex;

use super::{runner::Runner, setup::Setup};

/// A running instance, with the configuration and the tenant that it is bound to.
pub(super) struct Started {
    pub(super) setup: Arc<Setup>,
    pub(super) tenant: Option<TenantId>,
    pub(super) runner: Arc<Runner>,
}

impl Started {
    pub(super) fn serves(&self, setup: &Arc<Setup>, tenant: Option<&TenantId>) -> bool {
        Arc::ptr_eq(&self.setup, setup) && self.tenant.as_ref() == tenant && self.runner.is_fit()
    }
}

/// The most recently returned instance is last.
#[derive(Default)]
pub(super) struct Spares(Mutex<VecDeque<Started>>);

impl Spares {
    pub(super) fn take(&self, setup: &Arc<Setup>, tenant: Option<&TenantId>) -> Option<Started> {
        let mut spares = self.0.lock();
        let index = spares.iter().rposition(|spare| spare.serves(setup, tenant))?;
        spares.remove(index)
    }

    pub(super) fn give_back(&self, started: Started) {
        // The session may get another instance next time, so its dynamic tools must count as lost.
        // Moving the runner to a new `Arc` breaks their weak references.
        if let Some(runner) = Arc::into_inner(started.runner) {
            self.0.lock().push_back(Started { runner: Arc::new(runner), ..started });
        }
    }

    /// Drops the least recently used instances, until `most` are left.
    pub(super) fn trim(&self, most: usize) {
        let mut spares = self.0.lock();
        let excess = spares.len().saturating_sub(most);
        spares.drain(..excess);
    }
}
