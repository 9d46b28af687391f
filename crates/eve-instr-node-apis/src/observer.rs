//! How a build learns what its modules read from outside the engine.

use std::path::Path;

/// Is notified of each read from outside the engine that a module's result may depend on.
///
/// Each call comes just before the access, even one that then fails. Calls may repeat. Paths are
/// absolute.
pub trait Observer: Send + Sync {
    /// The content or size of the file at `path` is read.
    fn file_read(&self, path: &Path);
    /// Code checks whether `path` exists, what its file type is, or where it links to.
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
    /// Code starts something whose reads cannot be tracked, such as another program.
    fn unseen_read(&self) {}
    /// The current time, or a file's, is read.
    fn clock_read(&self);
    /// A random value is drawn.
    fn random_read(&self);
}
