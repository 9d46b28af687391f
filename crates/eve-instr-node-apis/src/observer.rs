//! Reports to a build each read that its modules make outside the engine.

use std::path::PathBuf;

use serde::Deserialize;

/// A callback that runs just before each outside read, even one that then fails. Calls may repeat.
pub type ReadObserver = dyn Fn(OutsideRead) + Send + Sync;

/// Something outside the engine that a module's result may depend on. Paths are absolute.
#[derive(Debug, Deserialize)]
pub enum OutsideRead {
    /// The content or size of a file.
    File(PathBuf),
    /// Whether a path exists, its file type, or the target of a link.
    Path(PathBuf),
    /// The names and file types of a directory's entries.
    Directory(PathBuf),
    /// An environment variable, which may be unset.
    Variable(String),
    /// An environment variable that Node reads for its own use.
    NodeSetting(String),
    /// The names of all environment variables.
    Variables,
    /// The response to a request.
    Network,
    /// The current time, or a file's timestamps.
    Clock,
    /// A random value.
    Random,
    /// Reads that cannot be tracked, such as those of another program.
    Unseen,
}
