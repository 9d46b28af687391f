//! Idle instances that any session of the same tenant may reuse.

use std::{collections::VecDeque, sync::Arc};

use eve_instr_model::TenantId;
use parking_lot::Mutex;

use super::{config::InstanceConfig, runner::InstanceRunner};

/// A running instance, with the tenant that it is bound to.
pub(super) struct PooledInstance {
    pub(super) tenant: Option<TenantId>,
    pub(super) runner: Arc<InstanceRunner>,
}

impl PooledInstance {
    pub(super) fn serves(&self, config: &Arc<InstanceConfig>, tenant: Option<&TenantId>) -> bool {
        self.tenant.as_ref() == tenant && self.runner.serves(config)
    }
}

/// The idle instances, with the most recently returned last.
#[derive(Default)]
pub(super) struct ReusableInstances(Mutex<VecDeque<PooledInstance>>);

impl ReusableInstances {
    pub(super) fn take(
        &self,
        config: &Arc<InstanceConfig>,
        tenant: Option<&TenantId>,
    ) -> Option<PooledInstance> {
        let mut reusable = self.0.lock();
        let index = reusable.iter().rposition(|spare| spare.serves(config, tenant))?;
        reusable.remove(index)
    }

    pub(super) fn give_back(&self, started: PooledInstance) {
        // The session may get a different instance next turn, so `ToolOfferHandle::is_lost` must become true.
        // Moving the handle to a new `Arc` breaks the offers' weak references.
        if let Some(runner) = Arc::into_inner(started.runner) {
            self.0.lock().push_back(PooledInstance { runner: Arc::new(runner), ..started });
        }
    }

    /// Drops the least recently used instances, until `most` are left.
    pub(super) fn trim(&self, most: usize) {
        let mut reusable = self.0.lock();
        let excess = reusable.len().saturating_sub(most);
        reusable.drain(..excess);
    }
}
