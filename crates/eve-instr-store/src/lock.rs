//! Per-session turn locks.

use std::{
    collections::HashMap,
    fmt,
    pin::Pin,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;

use crate::{SessionKey, StoreError};

/// A held turn lock. Dropping it frees the session too, though perhaps not at once.
#[must_use]
pub struct SessionLock(Box<dyn FnOnce() -> ReleaseFuture + Send + Sync>);

type ReleaseFuture = Pin<Box<dyn Future<Output = ()> + Send>>;

impl SessionLock {
    /// A lock that is free as soon as `guard` has been dropped.
    pub fn new(guard: impl Send + Sync + 'static) -> Self {
        Self::with_release(guard, |guard| async move { drop(guard) })
    }

    /// A lock that is freed asynchronously. [`release`](Self::release) passes `guard` to the `release`
    /// callback and awaits it. Dropping the lock only drops `guard`, which must then free the session in the
    /// background or let the lock expire.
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

    /// Releases the lock, and returns once the next sender can acquire it.
    pub async fn release(self) {
        self.0().await;
    }
}

impl fmt::Debug for SessionLock {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SessionLock").finish_non_exhaustive()
    }
}

/// Turn locks that hold within one process, first come first served. Clones share their locks.
#[derive(Debug, Clone, Default)]
pub struct LocalLocks(Arc<Mutex<HashMap<SessionKey, Weak<SessionMutex>>>>);

/// One session's mutex, which stays in the [`LocalLocks`] map while anyone holds it or waits for it.
struct SessionMutex {
    locks: LocalLocks,
    session: SessionKey,
    mutex: Arc<tokio::sync::Mutex<()>>,
}

impl Drop for SessionMutex {
    fn drop(&mut self) {
        let mut locks = self.locks.0.lock();
        if locks.get(&self.session).is_some_and(|entry| entry.strong_count() == 0) {
            locks.remove(&self.session);
        }
    }
}

impl LocalLocks {
    /// Takes the session's lock, or fails with [`StoreError::Busy`] after waiting for `wait`.
    pub async fn lock(
        &self,
        session: &SessionKey,
        wait: Duration,
    ) -> Result<SessionLock, StoreError> {
        let entry = {
            let mut locks = self.0.lock();
            locks.get(session).and_then(Weak::upgrade).unwrap_or_else(|| {
                let entry = SessionMutex {
                    locks: self.clone(),
                    session: session.clone(),
                    mutex: Arc::default(),
                };
                let entry = Arc::new(entry);
                locks.insert(session.clone(), Arc::downgrade(&entry));
                entry
            })
        };
        match tokio::time::timeout(wait, entry.mutex.clone().lock_owned()).await {
            Ok(guard) => Ok(SessionLock::new((guard, entry))),
            Err(_) => Err(StoreError::Busy { session: session.session.clone(), waited: wait }),
        }
    }
}
