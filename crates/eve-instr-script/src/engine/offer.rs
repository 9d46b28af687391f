//! An offer: the tools that one run of a resolver returned. Their closures stay in that run's instance.

use std::sync::{OnceLock, Weak};

use super::{offer_ids::OfferId, runner::InstanceRunner};

/// A handle that keeps the closures of one resolver's tools alive.
pub(crate) struct ToolOfferHandle {
    id: OfferId,
    instance: OnceLock<Weak<InstanceRunner>>,
}

impl ToolOfferHandle {
    pub(crate) fn reserve() -> Self {
        Self { id: OfferId::reserve(), instance: OnceLock::new() }
    }

    /// The number by which requests refer to the offer.
    pub(crate) fn number(&self) -> u64 {
        self.id.0
    }

    /// Whether the instance that held the closures has gone.
    pub(crate) fn is_lost(&self) -> bool {
        let runner = self.instance.get().and_then(Weak::upgrade);
        !runner.is_some_and(|runner| runner.is_usable())
    }

    pub(super) fn place_in(&self, instance: Weak<InstanceRunner>) {
        self.instance.get_or_init(|| instance);
    }
}
