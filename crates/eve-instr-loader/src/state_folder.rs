//! The project's private `.eve-instr/` folder.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

pub(crate) const STATE_FOLDER: &str = ".eve-instr";

/// Makes the state folder if need be: private to its owner, and ignored by git.
pub(crate) fn create(root: &Path) -> io::Result<PathBuf> {
    let folder = root.join(STATE_FOLDER);
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder)?;
    // Copying or unpacking the folder may have widened its permissions.
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;

        let mode = fs::metadata(&folder)?.permissions().mode();
        if mode & 0o077 != 0 {
            fs::set_permissions(&folder, fs::Permissions::from_mode(mode & 0o700))?;
        }
    }
    let ignore_file = folder.join(".gitignore");
    if !ignore_file.exists() {
        replace(&ignore_file, b"*\n")?;
    }
    Ok(folder)
}

/// Replaces a file atomically.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(path.with_file_name(""))?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
