//! The project's private folder, and the last build that is kept in it.
//!
//! The cache only saves time. Whatever goes wrong with it, the answer is to build.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use eve_instr_model::{Digest, manifest::Manifest};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::{
    Note,
    inputs::{Answer, Input},
};

pub(crate) const STATE_FOLDER: &str = ".eve-instr";
const BUILD_FILE: &str = "build.json";

/// A build with all that it read.
#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    /// Stands for the loader's code, its options and the project's place.
    pub(crate) key: Digest,
    pub(crate) inputs: Vec<(Input, Answer)>,
    pub(crate) notes: Vec<Note>,
    pub(crate) manifest: std::sync::Arc<Manifest>,
}

/// Makes the state folder if need be: private to its owner, and ignored by git.
pub(crate) fn state_folder(root: &Path) -> io::Result<PathBuf> {
    let folder = root.join(STATE_FOLDER);
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder)?;
    // A copy or an archive may have opened it up.
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;

        let mode = fs::metadata(&folder)?.permissions().mode();
        if mode & 0o077 != 0 {
            fs::set_permissions(&folder, fs::Permissions::from_mode(mode & 0o700))?;
        }
    }
    if !folder.join(".gitignore").exists() {
        replace(&folder, ".gitignore", b"*\n")?;
    }
    Ok(folder)
}

/// Waits until no other process is building, so that processes that start together share one
/// build. The lock lasts as long as the returned file.
pub(crate) fn lock(root: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.create(true).append(true).open(state_folder(root)?.join("build.lock"))?;
    file.lock()?;
    Ok(file)
}

pub(crate) fn read(root: &Path, key: Digest) -> Option<Record> {
    let bytes = fs::read(root.join(STATE_FOLDER).join(BUILD_FILE)).ok()?;
    serde_json::from_slice::<Record>(&bytes).ok().filter(|record| record.key == key)
}

pub(crate) fn write(root: &Path, record: &Record) -> io::Result<()> {
    replace(&state_folder(root)?, BUILD_FILE, &serde_json::to_vec(record)?)
}

/// A reader sees the old file or the new one, whole.
fn replace(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(folder.join(name))?;
    Ok(())
}
