//! A store in one SQLite file, which any number of processes on one machine can share.

mod appends;
mod busy;
mod documents;
mod failure;
mod file;
mod index;
mod locks;
mod rows;
mod statement;
mod worker;

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use eve_instr_model::{DeliveryId, Digest, SessionId};
use rusqlite::Connection;
use tokio::time::{Instant, sleep};

use self::{
    failure::SqliteError,
    locks::LockFile,
    statement::{HashedKey, transaction},
    worker::Worker,
};
use crate::{
    Append, Checkpoint, Deletion, Document, DocumentKey, DocumentQuery, DocumentStore,
    HistoryStore, IndexQuery, ListedSession, ListedTenant, Record, Revision, SessionKey,
    SessionLock, SessionSummary, StoreError, Write,
};

const ERASE_PATIENCE: Duration = Duration::from_secs(10);

/// Keeps sessions in a SQLite file on a local disk.
///
/// Calls need a Tokio runtime, and use its blocking pool to wait for the disk and for other processes.
/// Dropping the last store on a file checkpoints the write-ahead log into the file.
#[derive(Debug)]
pub struct SqliteStore {
    path: PathBuf,
    worker: Arc<Worker>,
    locks: LockFile,
}

impl SqliteStore {
    /// Opens the store at `path`. A missing file and its folders are created with owner-only permissions.
    ///
    /// # Errors
    /// If the file is read-only, damaged, another program's or in a newer format. The file is left unchanged.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        let path = path.as_ref();
        file::create_if_missing(path).and_then(|()| Self::at(path)).map_err(|why| why.at(path))
    }

    /// Like [`open`](Self::open), but if there is no file it makes nothing and returns `None`.
    pub fn open_existing(path: impl AsRef<Path>) -> Result<Option<Self>, StoreError> {
        let path = path.as_ref();
        let exists = path.try_exists().map_err(SqliteError::from);
        let store = exists.and_then(|exists| exists.then(|| Self::at(path)).transpose());
        store.map_err(|why| why.at(path))
    }

    fn at(path: &Path) -> Result<Self, SqliteError> {
        // Canonicalize, so that every path to a file uses the same locks. SQLite also cannot mistake an
        // absolute path for a URI or for `:memory:`.
        let path = path.canonicalize()?;
        let worker = Worker::new(file::connect(&path)?);
        Ok(Self { locks: LockFile::beside(&path), path, worker })
    }

    /// Runs `job` off the executor.
    async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Connection) -> Result<T, SqliteError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let outcome = self.worker.run(job).await;
        let outcome = outcome.map_err(|error| StoreError::Unavailable(error.into()))?;
        outcome.map_err(|why| why.at(&self.path))
    }

    /// Like [`run`](Self::run), in a transaction that an error rolls back.
    async fn write<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Connection) -> Result<T, SqliteError> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.run(|connection| transaction(connection, job)).await
    }

    async fn add_commits(&self, append: Arc<Append>) -> Result<(), StoreError> {
        append.times()?;
        match self.worker.append(append.clone()).await {
            Ok(Ok(true)) => Ok(()),
            Ok(Ok(false)) => Err(append.conflict()),
            Ok(Err(why)) => Err(why.at(&self.path)),
            Err(error) => Err(StoreError::Unavailable(error.into())),
        }
    }

    /// Empties the write-ahead log, which holds older copies of deleted rows. Other jobs can run while this
    /// method waits for the log's readers.
    async fn empty_log(&self) -> Result<(), StoreError> {
        let started = Instant::now();
        while !self.run(rows::empty_log).await? {
            if started.elapsed() >= ERASE_PATIENCE {
                return Err(SqliteError::LogInUse.at(&self.path));
            }
            sleep((started.elapsed() / 100).max(Duration::from_millis(1))).await;
        }
        Ok(())
    }

    /// Runs an index lookup on the calling thread, since switching threads would cost more than the lookup. A
    /// lookup that would have to wait goes through [`run`](Self::run) instead.
    async fn look_up<T: Send + 'static>(
        &self,
        query: impl Fn(&Connection) -> Result<T, SqliteError> + Send + 'static,
    ) -> Result<T, StoreError> {
        tokio::task::coop::consume_budget().await;
        if let Some(mut connection) = self.worker.idle_connection()
            && let Ok(found) = busy::without_waiting(&mut connection, &query)
        {
            return Ok(found);
        }
        self.run(move |connection| query(connection)).await
    }
}

#[async_trait]
impl HistoryStore for SqliteStore {
    async fn append(&self, write: Write) -> Result<(), StoreError> {
        match write {
            Write::Commits(append) => self.add_commits(append).await,
            Write::Index(updates) => self.write(move |db| index::update(db, &updates)).await,
            Write::Document { key, expected, document } => {
                let conflict = StoreError::DocumentConflict(key.name.clone());
                let put = self.write(move |db| documents::put(db, &key, expected, &document));
                put.await?.then_some(()).ok_or(conflict)
            }
            Write::Import(items) => self.run(move |db| appends::all_or_none(db, items)).await?,
        }
    }

    /// `secure_delete` zeroes the rows. The write-ahead log is emptied even if there was nothing to delete,
    /// so that a retry finishes a deletion that was interrupted.
    async fn delete(&self, deletions: &[Deletion]) -> Result<Vec<bool>, StoreError> {
        let deletions = deletions.to_vec();
        let are_gone = self.write(move |db| rows::delete(db, &deletions)).await?;
        self.empty_log().await.map(|()| are_gone)
    }

    async fn revision(&self, key: &SessionKey) -> Result<Revision, StoreError> {
        let address = HashedKey::of(key);
        self.look_up(move |db| rows::revision(db, address)).await
    }

    async fn read(&self, key: &SessionKey, numbers: Range<u64>) -> Result<Vec<Record>, StoreError> {
        let address = HashedKey::of(key);
        self.run(move |db| rows::read(db, address, numbers)).await
    }

    async fn read_unnamed(
        &self,
        tenant: Digest,
        session: &SessionId,
        numbers: Range<u64>,
    ) -> Result<Vec<Record>, StoreError> {
        let address = HashedKey::new(tenant, session.as_str());
        self.run(move |db| rows::read(db, address, numbers)).await
    }

    async fn checkpoint(&self, key: &SessionKey) -> Result<Option<Checkpoint>, StoreError> {
        let address = HashedKey::of(key);
        self.run(move |db| rows::checkpoint(db, address)).await
    }

    async fn find_delivery(
        &self,
        key: &SessionKey,
        delivery: &DeliveryId,
    ) -> Result<Option<u64>, StoreError> {
        let (address, delivery) = (HashedKey::of(key), delivery.clone());
        self.look_up(move |db| rows::find_delivery(db, address, &delivery)).await
    }

    async fn summary(&self, key: &SessionKey) -> Result<Option<SessionSummary>, StoreError> {
        let key = key.clone();
        self.look_up(move |db| rows::summary(db, &key)).await
    }

    async fn find(&self, query: &IndexQuery) -> Result<Vec<ListedSession>, StoreError> {
        let query = query.clone();
        self.run(move |db| index::find(db, &query)).await
    }

    async fn tenants(
        &self,
        after: Option<&ListedTenant>,
        limit: usize,
    ) -> Result<Vec<ListedTenant>, StoreError> {
        let after = after.cloned();
        self.run(move |db| index::tenants(db, after, limit)).await
    }

    async fn lock(&self, key: &SessionKey, wait: Duration) -> Result<SessionLock, StoreError> {
        self.locks.lock(key, wait).await
    }

    fn documents(&self) -> Option<&dyn DocumentStore> {
        Some(self)
    }
}

#[async_trait]
impl DocumentStore for SqliteStore {
    async fn get(&self, key: &DocumentKey) -> Result<Option<Document>, StoreError> {
        let key = key.clone();
        self.look_up(move |db| documents::read(db, &key)).await
    }

    async fn list(&self, query: &DocumentQuery) -> Result<Vec<(String, Document)>, StoreError> {
        let query = query.clone();
        self.run(move |db| documents::list(db, &query)).await
    }
}

#[cfg(test)]
mod tests {
    use eve_instr_model::Timestamp;

    use super::*;
    use crate::Commit;

    /// Simulates a full disk with `max_page_count`, for which SQLite returns the same error code.
    #[tokio::test]
    async fn a_full_disk_is_named_and_the_write_can_be_made_later() {
        let folder = tempfile::tempdir().unwrap();
        let store = SqliteStore::open(folder.path().join("s.db")).unwrap();
        let first_append = |name: &str, bytes| {
            let key = SessionKey { tenant: None, session: name.parse().unwrap() };
            Append::new(&key, Revision::NONE, Commit::new(Timestamp(0), vec![0; bytes]))
        };
        let large = first_append("s", 100_000);
        let limit = async |pages: i32| {
            store
                .run(move |db| Ok(db.pragma_update(None, "max_page_count", pages)?))
                .await
                .unwrap();
        };

        limit(30).await;
        let error = store.append(large.clone().into()).await.unwrap_err();
        assert!(matches!(error, StoreError::Failed(_)), "{error:?}");
        assert!(error.to_string().ends_with("is full; free some space and try again"), "{error}");
        assert_eq!(store.revision(&large.session).await.unwrap(), Revision::NONE);

        // An append that shares a flush with the large one still succeeds.
        let both = [large.clone(), first_append("t", 0)].map(Arc::new);
        let landed = store.run(move |db| Ok(appends::write_batch(db, &both))).await.unwrap();
        assert!(matches!(landed[..], [Err(_), Ok(true)]), "{landed:?}");

        limit(1000).await;
        store.append(large.into()).await.unwrap();
    }
}
