//! The last build, which is kept in the project's private folder.
//!
//! The cache only saves time. Whatever goes wrong with it, the answer is to build.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::Path,
    sync::Arc,
    thread,
    time::{Duration, Instant, SystemTime},
};

use eve_instr_model::{Digest, Hasher};
use serde::{Deserialize, Serialize};

use crate::{
    Diagnostic, Note,
    inputs::{Answer, Input},
    manifest::Manifest,
    state_folder::{self, STATE_FOLDER},
    warnings::Warnings,
};

const BUILD_FILE: &str = "build.json";
const BYTECODE_FILE: &str = "build.bytecode";
const LOCK_FILE: &str = "build.lock";
/// How long to wait for another process's build before building beside it.
const LOCK_LIMIT: Duration = Duration::from_secs(5);
const LOCK_POLL: Duration = Duration::from_millis(10);

/// A build with all that it read.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Record {
    /// Stands for the loader's code, its options and the project's place.
    pub(crate) key: Digest,
    pub(crate) inputs: Vec<(Input, Answer)>,
    pub(crate) notes: Vec<Note>,
    pub(crate) frozen_variables: Vec<Diagnostic>,
    /// The problems that stopped the build. With any, the manifest is not whole.
    pub(crate) errors: Vec<Diagnostic>,
    /// The limits of time, if a module passed one. Under others, it is tried again.
    pub(crate) passed_limits: Option<String>,
    /// When to try again what may work with no edit.
    pub(crate) expires: Option<SystemTime>,
    pub(crate) manifest: Arc<Manifest>,
    /// The manifest's digest.
    pub(crate) version: Digest,
    /// The stamp of the bytecode file, if the build was read from the cache.
    #[serde(skip)]
    pub(crate) bytecode_stamp: Option<Digest>,
}

impl Record {
    /// Stands for all the code that its sessions run, ours too.
    pub(crate) fn stamp(&self) -> Digest {
        Hasher::default().field(self.key).field(self.version).finish()
    }
}

/// What goes before a record's JSON, so that damage shows. With a `]` after it, the file is JSON too.
fn seal(record: &[u8]) -> String {
    format!("[\"{}\",", Digest::of(record))
}

/// Waits until no other process is building, so that processes that start together share one
/// build. The lock lasts as long as the returned file. Building without it is safe, only wasteful.
pub(crate) fn lock(root: &Path, warnings: &Warnings) -> Option<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let path = state_folder::create(root).ok()?.join(LOCK_FILE);
    let file = options.create(true).append(true).open(path).ok()?;
    let start = Instant::now();
    while start.elapsed() < LOCK_LIMIT {
        match file.try_lock() {
            Ok(()) => return Some(file),
            Err(TryLockError::WouldBlock) => thread::sleep(LOCK_POLL),
            Err(TryLockError::Error(_)) => return None,
        }
    }
    let message = format!(
        "is still held by another build after {LOCK_LIMIT:?} of waiting, so this one goes ahead"
    );
    warnings.report(&Diagnostic::new(format!("{STATE_FOLDER}/{LOCK_FILE}"), message));
    None
}

/// The last build, if it is whole and was made under this `key` and these `time_limits`.
pub(crate) fn read(root: &Path, key: Digest, time_limits: &str) -> Option<Record> {
    let bytes = fs::read(root.join(STATE_FOLDER).join(BUILD_FILE)).ok()?;
    let (head, record) = bytes.strip_suffix(b"]")?.split_at_checked(seal(b"").len())?;
    if head != seal(record).as_bytes() {
        return None;
    }
    let record = serde_json::from_slice::<Record>(record).ok().filter(|record| {
        record.key == key
            && record.passed_limits.as_ref().is_none_or(|passed| passed == time_limits)
            && record.expires.is_none_or(|expires| SystemTime::now() < expires)
    })?;
    Some(Record { bytecode_stamp: Some(record.stamp()), ..record })
}

pub(crate) fn write(root: &Path, record: &Record) -> io::Result<()> {
    let record = serde_json::to_vec(record)?;
    let bytes = [seal(&record).as_bytes(), &record, b"]"].concat();
    state_folder::replace(&state_folder::create(root)?, BUILD_FILE, &bytes)
}

/// Forgets the last build, so that the next load builds.
pub(crate) fn remove(root: &Path) {
    fs::remove_file(root.join(STATE_FOLDER).join(BUILD_FILE)).ok();
}

pub(crate) fn read_bytecode(root: &Path) -> Option<Vec<u8>> {
    fs::read(root.join(STATE_FOLDER).join(BYTECODE_FILE)).ok()
}

/// With none, it removes that of an earlier build.
pub(crate) fn write_bytecode(root: &Path, bytecode: Option<&[u8]>) -> io::Result<()> {
    match bytecode {
        Some(bytes) => state_folder::replace(&root.join(STATE_FOLDER), BYTECODE_FILE, bytes),
        None => fs::remove_file(root.join(STATE_FOLDER).join(BYTECODE_FILE)),
    }
}
