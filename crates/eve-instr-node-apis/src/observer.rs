//! What a build is told about the outside world that its modules read.

use std::path::Path;

/// Hears of everything outside the engine that a module's result may depend on.
///
/// Each call comes just before the access, whether or not that then succeeds, and may repeat.
/// Paths are absolute.
pub trait Observer: Send + Sync {
    /// The content or size of the file at `path` is read.
    fn file_read(&self, path: &Path);
    /// `path` is asked whether it exists, what kind of thing it is, or where it leads.
    fn path_probed(&self, path: &Path);
    /// The names and kinds of the entries of the directory at `path` are read.
    fn directory_listed(&self, path: &Path);
    /// The environment variable `name` is read. It may be unset.
    fn variable_read(&self, name: &str);
    /// The engine reads the variable `name` for its own use, and not because code asked for it.
    fn setting_read(&self, name: &str) {
        self.variable_read(name);
    }
    /// The names of all environment variables are read.
    fn variables_listed(&self);
    /// A request is sent.
    fn network_used(&self);
    /// Code that nobody can watch is run, such as another program. It may read anything.
    fn unseen_read(&self) {}
    /// The current time, or a file's, is read.
    fn clock_read(&self);
    /// A random value is drawn.
    fn random_read(&self);
}
