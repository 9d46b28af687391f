//! How the compiler reads a project.

use std::{io, path::Path};

use crate::Diagnostic;

/// A project's files. All that the compiler reads comes through here, so that its owner can tell
/// when a build is stale.
pub trait Files: Send + Sync {
    /// The canonical folder from which module ids start.
    fn root(&self) -> &Path;
    /// Reads JSON, or a file that is imported as text.
    fn read_text(&self, path: &Path) -> Result<String, Diagnostic>;
    /// Reads a module's source.
    fn read_code(&self, path: &Path) -> Result<String, Diagnostic>;
    /// Reads a `package.json` or a `tsconfig.json`, which may not be there.
    fn read_configuration(&self, path: &Path) -> io::Result<String>;
    /// Is told that `path` is about to be asked whether it exists, what it is or where it leads.
    fn probing(&self, path: &Path);
}
