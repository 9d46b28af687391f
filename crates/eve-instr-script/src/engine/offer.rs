//! Tools that code gave while a session ran, whose closures stay in its instance.

use std::{
    collections::BTreeSet,
    sync::{
        OnceLock, Weak,
        atomic::{AtomicU64, Ordering},
    },
};

use parking_lot::Mutex;

use super::runner::Runner;

static LAST_NUMBER: AtomicU64 = AtomicU64::new(0);
/// The numbers of the offers that exist. `js/offers.js` asks, and drops the others' closures.
static HELD: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

/// Keeps the closures of one resolver's tools alive, and is the only way to them.
#[derive(Debug)]
pub struct Offer {
    number: u64,
    instance: OnceLock<Weak<Runner>>,
}

impl Offer {
    /// An offer with a number that no other has had.
    pub fn reserve() -> Self {
        let number = LAST_NUMBER.fetch_add(1, Ordering::Relaxed);
        HELD.lock().insert(number);
        Self { number, instance: OnceLock::new() }
    }

    /// What requests know it by.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Whether its closures have gone with their instance.
    pub fn is_lost(&self) -> bool {
        let runner = self.instance.get().and_then(Weak::upgrade);
        !runner.is_some_and(|runner| runner.is_fit())
    }

    pub(super) fn place_in(&self, instance: Weak<Runner>) {
        self.instance.get_or_init(|| instance);
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        HELD.lock().remove(&self.number);
    }
}

/// Those of `numbers` that nothing holds any longer.
pub(super) fn released(mut numbers: Vec<u64>) -> Vec<u64> {
    let held = HELD.lock();
    numbers.retain(|number| !held.contains(number));
    numbers
}
