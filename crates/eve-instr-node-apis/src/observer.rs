//! Reports to a build each read that its modules make outside the engine.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A callback that runs just before each outside read, even one that then fails. Calls may repeat.
pub type ReadObserver = dyn Fn(OutsideRead) + Send + Sync;

/// Something outside the engine that a module's result may depend on. Paths are absolute.
#[derive(Debug, Deserialize)]
pub enum OutsideRead {
    /// An environment variable that Node reads for its own use.
    NodeSetting(String),
    /// The response to a request.
    Network,
    /// The current time, or a file's timestamps.
    Clock,
    /// A random value.
    Random,
    /// Reads that cannot be tracked, such as those of another program.
    Unseen,
    /// A file, a folder or a variable, which a build can check for changes.
    #[serde(untagged)]
    Input(BuildInput),
}

/// Something that a build has read. The build is stale once an input changes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum BuildInput {
    /// The content or size of a file.
    Content(PathBuf),
    /// The names and file types of a folder's entries.
    Listing(PathBuf),
    /// Whether a path exists, its file type, and the target of a link.
    Kind(PathBuf),
    /// The permissions of a file or a folder.
    Mode(PathBuf),
    /// The value of an environment variable, which may be unset.
    Variable(String),
    /// The names of all environment variables.
    VariableNames,
}
