//! Per-session turn locks.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;

use crate::{SessionKey, StoreError};

/// A held turn lock. Dropping it frees the session too, though perhaps not at once.
#[must_use]
pub struct SessionLock(#[expect(dead_code, reason = "held for its drop")] Box<dyn Send + Sync>);

impl SessionLock {
    /// Frees the session, and returns when the next sender can have it.
    pub async fn release(self) {}
}

type Key = (usize, SessionKey);

static LOCKS: Mutex<BTreeMap<Key, Weak<Entry>>> = Mutex::new(BTreeMap::new());

struct Entry(Key, Arc<tokio::sync::Mutex<()>>);

impl Drop for Entry {
    fn drop(&mut self) {
        let mut locks = LOCKS.lock();
        if locks.get(&self.0).is_some_and(|entry| entry.strong_count() == 0) {
            locks.remove(&self.0);
        }
    }
}

/// Locks `session` against other users of the store at address `store`.
pub(crate) async fn in_process(
    store: usize,
    session: &SessionKey,
    wait: Duration,
) -> Result<SessionLock, StoreError> {
    let key = (store, session.clone());
    let entry = {
        let mut locks = LOCKS.lock();
        locks.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let entry = Arc::new(Entry(key.clone(), Arc::default()));
            locks.insert(key, Arc::downgrade(&entry));
            entry
        })
    };
    match tokio::time::timeout(wait, entry.1.clone().lock_owned()).await {
        Ok(guard) => Ok(SessionLock(Box::new((guard, entry)))),
        Err(_) => Err(StoreError::Busy { session: session.session.clone(), waited: wait }),
    }
}
