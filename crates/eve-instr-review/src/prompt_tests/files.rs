//! The files of prompt tests.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use eve_instr_loader::{Diagnostic, ReadError, is_clutter, read_text};

use super::{PromptTest, problems::problem};
use crate::SavedSizes;

const SCENARIO: &str = "toml";
const LARGEST_FILE: u64 = 64 << 20;

/// A folder of prompt tests cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}", path.display())]
#[non_exhaustive]
pub struct TestFolderError {
    /// The folder that cannot be read.
    pub path: PathBuf,
    /// The error from reading the folder.
    pub source: io::Error,
}

impl PromptTest {
    /// Whether [`find`](Self::find) skips a file or a folder of this name: one that is hidden, holds packages,
    /// or was set aside by an editor or the author.
    pub fn ignores(name: &str) -> bool {
        name.starts_with(['~', '#']) || is_clutter(name)
    }

    /// The scenarios in `folder` and its subfolders, sorted by name. A missing folder has no scenarios.
    pub fn find(folder: impl AsRef<Path>) -> Result<Vec<Self>, TestFolderError> {
        let mut tests = Vec::new();
        // Links come last, so that a folder that a link also leads to keeps its own name.
        let mut folders = BTreeSet::from([(false, String::new(), folder.as_ref().to_owned())]);
        let mut seen = BTreeSet::new();
        while let Some((is_linked, prefix, folder)) = folders.pop_first() {
            if !seen.insert(folder.canonicalize().unwrap_or_else(|_| folder.clone())) {
                continue;
            }
            let failed = |source| TestFolderError { path: folder.clone(), source };
            let entries = match fs::read_dir(&folder) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                entries => entries.map_err(failed)?,
            };
            for entry in entries {
                let entry = entry.map_err(failed)?;
                let (path, name) = (entry.path(), entry.file_name());
                let name = name.to_string_lossy();
                if Self::ignores(&name) {
                    continue;
                }
                if path.is_dir() {
                    folders.insert((
                        is_linked || path.is_symlink(),
                        format!("{prefix}{name}/"),
                        path,
                    ));
                } else if let Some((stem, extension)) = name.rsplit_once('.')
                    && extension.eq_ignore_ascii_case(SCENARIO)
                {
                    tests.push(Self {
                        name: format!("{prefix}{stem}"),
                        path,
                        sizes: SavedSizes::default(),
                    });
                }
            }
        }
        tests.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(tests)
    }
}

/// The file's text, or `None` if there is no such file.
pub(super) fn read(path: &Path) -> Result<Option<String>, Diagnostic> {
    match read_text(path, LARGEST_FILE) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(ReadError { cause, fix, .. }) => {
            Err(problem(format!("cannot read {}: {cause}", path.display())).fix(fix))
        }
    }
}

/// The line, counted from 1, of each of `offsets` in `text`.
pub(super) fn lines_of(
    text: &str,
    offsets: impl IntoIterator<Item = usize>,
) -> impl Iterator<Item = u32> {
    let breaks: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    offsets.into_iter().map(move |offset| 1 + breaks.partition_point(|end| *end < offset) as u32)
}
