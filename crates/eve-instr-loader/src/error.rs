//! The error from loading an agent.

use std::{io, path::PathBuf};

use eve_instr_model::AgentError;

use crate::{Diagnostic, manifest::ManifestError};

/// The error from loading an agent.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The agent's files have problems. The list holds every problem that was found.
    #[error("{}", .0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))]
    Invalid(Vec<Diagnostic>),
    /// The project folder or a manifest file cannot be read.
    #[error("cannot read {}", path.display())]
    Unreadable {
        /// The folder or file.
        path: PathBuf,
        /// The operating system's error.
        source: io::Error,
    },
    /// A file is not a manifest that this version can run.
    #[error("cannot use {}", path.display())]
    Manifest {
        /// The path of the file.
        path: PathBuf,
        /// The reason that the manifest was rejected.
        source: ManifestError,
    },
    /// The manifest describes an invalid agent.
    #[error(transparent)]
    Agent(#[from] AgentError),
}

impl From<Diagnostic> for LoadError {
    fn from(problem: Diagnostic) -> Self {
        Self::Invalid(vec![problem])
    }
}
