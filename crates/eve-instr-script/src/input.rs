//! The things outside eve-instr that a build can depend on.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Something that a build has read. The build is stale once an input changes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum BuildInput {
    /// The content of a file.
    Content(PathBuf),
    /// The names and file types of a folder's entries.
    Listing(PathBuf),
    /// Whether a path exists, its file type, and the target of a link.
    Kind(PathBuf),
    /// The value of an environment variable.
    Variable(String),
    /// The names of all environment variables.
    VariableNames,
}
