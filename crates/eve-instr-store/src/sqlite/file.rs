//! Making, recognising and opening the database file.

#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::{
    fs::{self, DirBuilder, OpenOptions},
    io,
    path::{Path, PathBuf},
};

use parking_lot::RwLock;
use rusqlite::{Connection, OpenFlags, TransactionBehavior, config::DbConfig};

use super::{busy, failure::SqliteError};

pub(super) const FORMAT: i32 = 3;
/// The SQL that migrates a blank file, and each older format, to this format. A new store does not go by
/// way of format 1, since altering tables would be a large part of a first command's time.
const SET_UP: [&str; FORMAT as usize] = [
    concat!(include_str!("tables.sql"), include_str!("since_format_1.sql")),
    concat!(include_str!("from_format_1.sql"), include_str!("since_format_1.sql")),
    "ALTER TABLE documents ADD writers BLOB NOT NULL DEFAULT x''",
];
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"evei");
const PAGE_BYTES: u64 = 4096;

/// A sync costs more while the log grows than once it is being overwritten, so the log is kept
/// short. The size limit shrinks it again after a large commit. On macOS a plain sync stops at the
/// drive's cache, which is what `fullfsync` is for.
const SETTINGS: &str = "
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA wal_autocheckpoint = 50;
    PRAGMA journal_size_limit = 4194304;";

/// Closing any descriptor of a file drops all of the process's POSIX locks on it, SQLite's too. So
/// no thread may connect while another still has open the file that it has just made.
static CREATING: RwLock<()> = RwLock::new(());

/// Options to write a file. A new file can be opened only by its owner.
pub(super) fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true);
    #[cfg(unix)]
    options.mode(0o600);
    options
}

pub(super) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub(super) fn create_if_missing(path: &Path) -> Result<(), SqliteError> {
    if let Some(parent) = path.parent() {
        let mut folders = DirBuilder::new();
        #[cfg(unix)]
        folders.mode(0o700);
        folders.recursive(true).create(parent)?;
    }
    let _creating = CREATING.write();
    match private().create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error.into()),
        _ => Ok(()),
    }
}

/// Connects to a store, which it sets up or migrates if need be. It writes to no other file.
pub(super) fn connect(path: &Path) -> Result<Connection, SqliteError> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(SqliteError::NotAFile);
    }
    // Even a read would leave read-only side files, which would outlast a fix of the file's mode.
    if metadata.permissions().readonly() || is_unwritable(path) {
        return Err(SqliteError::ReadOnly);
    }
    drop(CREATING.read());
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.busy_handler(Some(busy::wait))?;

    // Closing folds the log into the file, which must not happen to a file that is refused.
    let has_log = with_suffix(path, "-wal").try_exists()?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)?;
    let format = format_of(&connection)?;
    let blank = format == 0;
    // SQLite takes a file of one byte for empty, and pads a last page that was cut short.
    if !has_log && metadata.len() % PAGE_BYTES != 0 {
        return Err(if blank { SqliteError::Foreign } else { SqliteError::Damaged });
    }
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;

    connection.execute_batch(SETTINGS)?;
    connection.set_prepared_statement_cache_capacity(48);
    connection.set_transaction_behavior(TransactionBehavior::Immediate);
    if blank {
        #[cfg(unix)]
        if metadata.permissions().mode() & 0o077 != 0 {
            fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
        }
        connection.pragma_update(None, "page_size", PAGE_BYTES as i64)?;
        start_log(&mut connection)?;
        // Empty tables are no loss, and the first commit syncs the whole log.
        connection.pragma_update(None, "synchronous", "OFF")?;
    }
    if format < FORMAT {
        migrate(&mut connection)?;
        connection.pragma_update(None, "synchronous", "FULL")?;
    }
    Ok(connection)
}

/// Turns on the write-ahead log. That writes one page of an empty file, so it goes without the rollback
/// journal, which would cost three more syncs.
fn start_log(connection: &mut Connection) -> Result<(), SqliteError> {
    busy::retry(connection, |db| {
        if db.pragma_query_value(None, "journal_mode", |row| row.get::<_, String>(0))? != "wal" {
            db.pragma_update(None, "journal_mode", "MEMORY")?;
            db.pragma_update(None, "journal_mode", "WAL")?;
        }
        Ok(())
    })
}

/// Asks without opening the file, since closing a descriptor would drop this process's locks on it.
#[cfg(unix)]
fn is_unwritable(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_err()
}

#[cfg(not(unix))]
fn is_unwritable(_: &Path) -> bool {
    false
}

/// The store's format, or 0 for a blank database. Anything else is an error.
fn format_of(connection: &Connection) -> Result<i32, SqliteError> {
    // A savepoint gives the three reads one view, inside a transaction or outside.
    connection.execute_batch("SAVEPOINT identify")?;
    let read = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    let marks = (read("application_id")?, read("user_version")?, read("schema_version")?);
    connection.execute_batch("RELEASE identify")?;
    match marks {
        (0, 0, 0) => Ok(0),
        (APPLICATION_ID, format @ 1..=FORMAT, _) => Ok(format),
        (APPLICATION_ID, format, _) if format > FORMAT => Err(SqliteError::Newer(format)),
        _ => Err(SqliteError::Foreign),
    }
}

/// A migration is one transaction, so a kill leaves the old format, and of two processes one does the work.
fn migrate(connection: &mut Connection) -> Result<(), SqliteError> {
    let transaction = connection.transaction()?;
    let Some(statements) = SET_UP.get(format_of(&transaction)? as usize) else { return Ok(()) };
    transaction.execute_batch(statements)?;
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", FORMAT)?;
    Ok(transaction.commit()?)
}
