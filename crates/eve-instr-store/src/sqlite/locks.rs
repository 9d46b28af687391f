//! Turn locks between processes: byte ranges of one empty file, at offsets that sessions hash to.
//! The operating system frees them when their holder dies.

use std::{
    collections::BTreeMap,
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use file_guard::{FileGuard, Lock};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::{failure::SqliteError, file, statement::HashedKey};
use crate::{LocalLocks, SessionKey, SessionLock, StoreError};

const POLL: Duration = Duration::from_millis(2);
/// How long a sender yields to the next in line. Limited, since that process may have been suspended.
const YIELD_TIMEOUT: Duration = Duration::from_millis(100);

/// The open lock files. A process loses its POSIX locks on a file when it closes any descriptor of it, so all
/// stores on one file share a descriptor, which is only closed under this mutex.
static OPEN: Mutex<BTreeMap<PathBuf, OpenLockFile>> = Mutex::new(BTreeMap::new());

/// An open lock file, and the in-process locks that serialize this process's senders on that file.
type OpenLockFile = (Arc<File>, LocalLocks);

#[derive(Debug)]
pub(super) struct LockFile {
    path: PathBuf,
    /// Opened on the first `lock` call, so that a process that only reads creates no lock file.
    file: OnceLock<OpenLockFile>,
}

impl LockFile {
    pub(super) fn beside(database: &Path) -> Self {
        Self { path: file::with_suffix(database, "-locks"), file: OnceLock::new() }
    }

    pub(super) async fn lock(
        &self,
        key: &SessionKey,
        wait: Duration,
    ) -> Result<SessionLock, StoreError> {
        let started = Instant::now();
        let failed = |error| SqliteError::from(error).at(&self.path);
        let (file, local) = self.file().map_err(failed)?;
        let local = local.lock(key, wait).await?;
        let range = contend(file, offset_of(key), wait.saturating_sub(started.elapsed())).await;
        match range.map_err(failed)? {
            // `range` must drop before `local`, or its unlock could undo the next local holder's lock.
            Some(range) => Ok(SessionLock::new((range, local))),
            None => Err(StoreError::Busy { session: key.session.clone(), waited: wait }),
        }
    }

    fn file(&self) -> io::Result<&OpenLockFile> {
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        let mut open = OPEN.lock();
        close_unused(&mut open);
        if !open.contains_key(&self.path) {
            let file = file::private().create(true).open(&self.path)?;
            open.insert(self.path.clone(), (Arc::new(file), LocalLocks::default()));
        }
        Ok(self.file.get_or_init(|| open[&self.path].clone()))
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        self.file.take();
        close_unused(&mut OPEN.lock());
    }
}

fn close_unused(open: &mut BTreeMap<PathBuf, OpenLockFile>) {
    open.retain(|_, (file, _)| Arc::strong_count(file) > 1);
}

/// The offset of the session's lock byte. It is even, and fits well within a signed file offset.
fn offset_of(key: &SessionKey) -> usize {
    let digest = HashedKey::of(key).digest();
    let hash = usize::from_be_bytes(std::array::from_fn(|index| digest.as_ref()[index]));
    (hash >> 3) << 1
}

/// Locks the byte at `offset`. A waiter locks the following byte to become next in line, so that a holder
/// that releases and relocks cannot starve the processes that poll.
async fn contend(
    file: &Arc<File>,
    offset: usize,
    wait: Duration,
) -> io::Result<Option<FileGuard<Arc<File>>>> {
    let started = Instant::now();
    let mut next_in_line = None;
    loop {
        let waited = started.elapsed();
        if next_in_line.is_none() {
            next_in_line = try_lock(file, offset + 1)?;
        }
        if next_in_line.is_some() || waited >= YIELD_TIMEOUT.min(wait) {
            let turn = try_lock(file, offset)?;
            if turn.is_some() || waited >= wait {
                return Ok(turn);
            }
        }
        sleep(POLL).await;
    }
}

fn try_lock(file: &Arc<File>, offset: usize) -> io::Result<Option<FileGuard<Arc<File>>>> {
    match file_guard::try_lock(file.clone(), Lock::Exclusive, offset, 1) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
        outcome => outcome.map(Some),
    }
}
