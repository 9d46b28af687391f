//! The trait through which this crate reads a project's files and variables.

use std::{
    io,
    path::{Path, PathBuf},
};

use eve_instr_node_apis::{BuildInput, Environment};

use crate::diagnostic::Diagnostic;

/// A project's files and variables. Every read goes through this trait, so that the loader can tell
/// when a build is stale.
pub trait ProjectFiles: Send + Sync {
    /// The canonical path of the folder that module ids are relative to.
    fn root(&self) -> &Path;
    /// The file that the stand-in called `name` replaces, if `name` is a path and not a package.
    fn stand_in_path(&self, name: &str) -> PathBuf;
    /// The initial value of `process.env`.
    fn environment(&self) -> Result<Environment, Diagnostic>;
    /// Reads JSON, or a file that is imported as text.
    fn read_text(&self, path: &Path) -> Result<String, Diagnostic>;
    /// Reads a module's source.
    fn read_code(&self, path: &Path) -> Result<String, Diagnostic>;
    /// Reads a `package.json` or a `tsconfig.json`, which may not exist.
    fn read_configuration(&self, path: &Path) -> io::Result<String>;
    /// Records that the caller is about to read `input` by other means.
    fn track(&self, input: BuildInput);
}
