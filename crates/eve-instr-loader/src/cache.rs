//! Caches the last build in the project's `.eve-instr/` folder.
//!
//! The cache only saves time. After any problem with it, the loader builds again.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicBool},
    thread,
    time::{Duration, Instant, SystemTime},
};

use eve_instr_model::{Digest, Hasher};
use serde::{Deserialize, Serialize};

use crate::{
    Diagnostic, Note,
    inputs::BuildInputs,
    loader::WarningCallback,
    manifest::Manifest,
    scripts::EngineOptions,
    state_folder::{self, STATE_FOLDER},
};

/// The extensions of a slot's two files.
pub(crate) const BUILD: &str = "json";
pub(crate) const BYTECODE: &str = "bytecode";
const LOCK_FILE: &str = "build.lock";
/// How long to wait for the build lock before building without it.
const LOCK_LIMIT: Duration = Duration::from_secs(5);
const LOCK_POLL: Duration = Duration::from_millis(10);

/// A build, with every input that it read.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct BuildRecord {
    /// A digest of the loader's code, its options and the project's path.
    pub(crate) key: Digest,
    /// Empty if the manifest was loaded from a file.
    pub(crate) inputs: BuildInputs,
    pub(crate) notes: Vec<Note>,
    pub(crate) frozen_variables: Vec<Diagnostic>,
    /// The problems that stopped the build. If there are any, the manifest is incomplete.
    pub(crate) errors: Vec<Diagnostic>,
    /// The time limits in force, if a module timed out. Changing the limits invalidates the cached failure.
    pub(crate) passed_limits: Option<String>,
    /// When this cached failure expires. Set only if a retry might succeed with no edit.
    pub(crate) expires: Option<SystemTime>,
    pub(crate) manifest: Arc<Manifest>,
    /// The manifest's digest.
    pub(crate) version: Digest,
    /// Whether the build came from the cache and its cached bytecode has not been loaded yet.
    #[serde(skip)]
    pub(crate) has_unread_bytecode: AtomicBool,
}

impl BuildRecord {
    /// A digest of all the code that sessions of this build run, including eve-instr's own.
    pub(crate) fn stamp(&self) -> Digest {
        Hasher::default().field(self.key).field(self.version).finish()
    }
}

/// The cache file's prefix, `["CHECKSUM",`. The build's JSON and a `]` follow, so the file is valid JSON.
fn seal(record: &[u8]) -> String {
    format!("[\"{}\",", Digest::of(record))
}

/// Waits until no other process is building, so that processes that start together share one build.
/// The lock lasts as long as the returned file. Building without the lock is safe, only wasteful.
pub(crate) fn lock(root: &Path, warn: &WarningCallback) -> Option<File> {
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
    warn(&Diagnostic::new(format!("{STATE_FOLDER}/{LOCK_FILE}"), message));
    None
}

/// The files of one cached build. Pinned builds use a separate slot, so tests do not evict the real build.
pub(crate) struct CacheSlot<'a> {
    root: &'a Path,
    name: &'static str,
}

impl<'a> CacheSlot<'a> {
    pub(crate) fn of(root: &'a Path, engines: &EngineOptions) -> Self {
        Self { root, name: if engines.is_pinned() { "pinned" } else { "build" } }
    }

    /// The last build, if it is undamaged and was made under this `key` and these `time_limits`.
    pub(crate) fn read(&self, key: Digest, time_limits: &str) -> Option<BuildRecord> {
        let bytes = fs::read(self.path(BUILD)).ok()?;
        let (head, record) = bytes.strip_suffix(b"]")?.split_at_checked(seal(b"").len())?;
        if head != seal(record).as_bytes() {
            return None;
        }
        let record = serde_json::from_slice::<BuildRecord>(record).ok().filter(|record| {
            record.key == key
                && record.passed_limits.as_ref().is_none_or(|passed| passed == time_limits)
                && record.expires.is_none_or(|expires| SystemTime::now() < expires)
        })?;
        Some(BuildRecord { has_unread_bytecode: true.into(), ..record })
    }

    pub(crate) fn write(&self, record: &BuildRecord) -> io::Result<()> {
        let record = serde_json::to_vec(record)?;
        state_folder::create(self.root)?;
        self.replace(BUILD, Some(&[seal(&record).as_bytes(), &record, b"]"].concat()))
    }

    /// Replaces the slot's file that has this `extension`, or deletes that file if `bytes` is `None`.
    pub(crate) fn replace(&self, extension: &str, bytes: Option<&[u8]>) -> io::Result<()> {
        let path = self.path(extension);
        bytes.map_or_else(|| fs::remove_file(&path), |bytes| state_folder::replace(&path, bytes))
    }

    pub(crate) fn path(&self, extension: &str) -> PathBuf {
        self.root.join(STATE_FOLDER).join(self.name).with_extension(extension)
    }
}
