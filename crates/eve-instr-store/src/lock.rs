//! Per-session turn locks.

use std::{
    collections::BTreeMap,
    fmt,
    pin::Pin,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;

use crate::{SessionKey, StoreError};

/// A held turn lock. Dropping it frees the session too, though perhaps not at once.
#[must_use]
pub struct SessionLock(Box<dyn FnOnce() -> Release + Send + Sync>);

type Release = Pin<Box<dyn Future<Output = ()> + Send>>;

impl SessionLock {
    /// A lock that is free as soon as `guard` has been dropped.
    pub fn new(guard: impl Send + Sync + 'static) -> Self {
        Self::with_release(guard, |guard| async move { drop(guard) })
    }

    /// A lock that takes a round trip to free. [`release`](Self::release) hands `guard` to
    /// `release` and waits for it. A lock that is dropped only drops `guard`, which must then free
    /// the session in the background or let it expire.
    pub fn with_release<G, F>(
        guard: G,
        release: impl FnOnce(G) -> F + Send + Sync + 'static,
    ) -> Self
    where
        G: Send + Sync + 'static,
        F: Future<Output = ()> + Send + 'static,
    {
        Self(Box::new(move || Box::pin(release(guard))))
    }

    /// Frees the session, and returns when the next sender can have it.
    pub async fn release(self) {
        self.0().await;
    }
}

impl fmt::Debug for SessionLock {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SessionLock").finish_non_exhaustive()
    }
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

/// Locks `session` against other users of the store at address `store`, first come first served.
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
        Ok(guard) => Ok(SessionLock::new((guard, entry))),
        Err(_) => Err(StoreError::Busy { session: session.session.clone(), waited: wait }),
    }
}
