//! The ids under which JavaScript keeps the closures of dynamic tools.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicU64, Ordering},
};

use parking_lot::Mutex;

static NEXT_ID: AtomicU64 = AtomicU64::new(0);
static LIVE_IDS: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

/// A unique id of an offer. Once the id is dropped, `js/offers.js` may drop the offer's closures.
pub(crate) struct OfferId(pub(crate) u64);

impl OfferId {
    pub(super) fn reserve() -> Self {
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        LIVE_IDS.lock().insert(id);
        Self(id)
    }
}

impl Drop for OfferId {
    fn drop(&mut self) {
        LIVE_IDS.lock().remove(&self.0);
    }
}

/// Returns the ids in `ids` whose offers have been dropped.
pub(super) fn released(mut ids: Vec<u64>) -> Vec<u64> {
    let live = LIVE_IDS.lock();
    ids.retain(|id| !live.contains(id));
    ids
}
