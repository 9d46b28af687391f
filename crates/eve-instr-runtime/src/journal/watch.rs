//! Learning that a session has been written to, by this process or by another.

use std::{collections::HashMap, time::Duration};

use eve_instr_store::{Revision, SessionKey, StoreError};
use parking_lot::Mutex;
use tokio::{sync::watch, time::timeout};

use super::Journal;

/// How often the store is polled. A write by this process is noticed at once.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// The sessions that someone in this process is watching.
#[derive(Default)]
pub(super) struct Watchers(Mutex<HashMap<SessionKey, watch::Sender<()>>>);

impl Watchers {
    pub(super) fn notify(&self, key: &SessionKey) {
        if let Some(watchers) = self.0.lock().get(key) {
            watchers.send_replace(());
        }
    }
}

/// Watches one session for writes that happen after the watch is created.
pub(crate) struct SessionWatch<'a> {
    journal: &'a Journal,
    key: &'a SessionKey,
    writes: Option<watch::Receiver<()>>,
}

impl<'a> SessionWatch<'a> {
    pub(crate) fn new(journal: &'a Journal, key: &'a SessionKey) -> Self {
        let writes = journal.watchers.0.lock().entry(key.clone()).or_default().subscribe();
        Self { journal, key, writes: Some(writes) }
    }

    /// Waits until the session may have changed.
    pub(crate) async fn pause(&mut self) {
        if let Some(writes) = &mut self.writes {
            drop(timeout(POLL_INTERVAL, writes.changed()).await);
        }
    }

    /// Waits until the session's revision differs from `known`.
    pub(crate) async fn changed_from(&mut self, known: Revision) -> Result<(), StoreError> {
        loop {
            self.pause().await;
            if self.journal.revision(self.key).await? != known {
                return Ok(());
            }
        }
    }
}

impl Drop for SessionWatch<'_> {
    fn drop(&mut self) {
        let mut watchers = self.journal.watchers.0.lock();
        self.writes = None;
        if watchers.get(self.key).is_some_and(watch::Sender::is_closed) {
            watchers.remove(self.key);
        }
    }
}
