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
/// The SQL that brings a file to [`FORMAT`], indexed by its current format (0 is blank). A new store skips
/// format 1, since altering tables would be a large part of the first command's time.
const SET_UP: [&str; FORMAT as usize] = [
    concat!(include_str!("tables.sql"), include_str!("since_format_1.sql")),
    concat!(include_str!("from_format_1.sql"), include_str!("since_format_1.sql")),
    "ALTER TABLE documents ADD writers BLOB NOT NULL DEFAULT x''",
];
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"evei");
const PAGE_BYTES: u64 = 4096;

/// Connection settings. The write-ahead log is kept short, since an fsync costs more while the log grows than
/// once it is being overwritten. The size limit shrinks the log after a large commit. macOS needs
/// `fullfsync`, since its plain fsync does not flush the drive's cache.
const SETTINGS: &str = "
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA wal_autocheckpoint = 50;
    PRAGMA journal_size_limit = 4194304;";

/// Keeps threads from connecting while another thread still has a newly created file open. Closing any
/// descriptor of a file drops all of the process's POSIX locks on it, including SQLite's.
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

/// Connects to a store, creating or migrating its tables if needed. Never writes to a foreign file.
pub(super) fn connect(path: &Path) -> Result<Connection, SqliteError> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(SqliteError::NotAFile);
    }
    // Even a read would create read-only `-wal` and `-shm` files, which fixing the file's mode would miss.
    if metadata.permissions().readonly() || is_unwritable(path) {
        return Err(SqliteError::ReadOnly);
    }
    drop(CREATING.read());
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.busy_handler(Some(busy::wait))?;

    // Closing checkpoints the write-ahead log into the file, which must not happen to a rejected file.
    let has_log = with_suffix(path, "-wal").try_exists()?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)?;
    let format = format_of(&connection)?;
    let blank = format == 0;
    // Check the length here: SQLite treats a one-byte file as empty, and pads a truncated last page.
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
        // Skip the fsync: losing empty tables is harmless, and the first commit syncs the whole log.
        connection.pragma_update(None, "synchronous", "OFF")?;
    }
    if format < FORMAT {
        migrate(&mut connection)?;
        connection.pragma_update(None, "synchronous", "FULL")?;
    }
    Ok(connection)
}

/// Turns on the write-ahead log. The switch writes only one page of an empty file, so it skips the on-disk
/// rollback journal, which would cost three more fsyncs.
fn start_log(connection: &mut Connection) -> Result<(), SqliteError> {
    busy::retry(connection, |db| {
        if db.pragma_query_value(None, "journal_mode", |row| row.get::<_, String>(0))? != "wal" {
            db.pragma_update(None, "journal_mode", "MEMORY")?;
            db.pragma_update(None, "journal_mode", "WAL")?;
        }
        Ok(())
    })
}

/// Uses `access` and not `open`, since closing a descriptor would drop this process's locks on the file.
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
    // A savepoint gives the three reads one snapshot, whether or not a transaction is already open.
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

/// Migrates in one transaction, so a crash leaves the old format, and only one racing process migrates.
fn migrate(connection: &mut Connection) -> Result<(), SqliteError> {
    let transaction = connection.transaction()?;
    let Some(statements) = SET_UP.get(format_of(&transaction)? as usize) else { return Ok(()) };
    transaction.execute_batch(statements)?;
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", FORMAT)?;
    Ok(transaction.commit()?)
}
