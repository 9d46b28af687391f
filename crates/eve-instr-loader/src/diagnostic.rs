//! What is wrong with an agent, where, and how to fix it.

use std::{fmt, io, path::PathBuf};

use eve_instr_model::{AgentError, manifest::ManifestError};
use serde::{Deserialize, Serialize};

/// One problem in an author's file. Its text may quote that file, control characters included.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The file's `/`-separated path from the project root.
    pub file: String,
    /// The line in the author's own source, counted from 1.
    pub line: Option<u32>,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub fix: Option<String>,
}

impl Diagnostic {
    pub(crate) fn new(file: impl Into<String>, message: impl Into<String>) -> Self {
        Self { file: file.into(), line: None, message: message.into(), fix: None }
    }

    /// From text of the form `message; fix`.
    #[cfg(feature = "typescript")]
    pub(crate) fn with_fix_in(file: impl Into<String>, text: &str) -> Self {
        match text.split_once("; ") {
            Some((message, fix)) => Self::new(file, message).fix(fix),
            None => Self::new(file, text),
        }
    }

    pub(crate) fn at(self, line: impl Into<Option<u32>>) -> Self {
        Self { line: line.into(), ..self }
    }

    pub(crate) fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.file)?;
        if let Some(line) = self.line {
            write!(formatter, ":{line}")?;
        }
        write!(formatter, ": {}", self.message)?;
        self.fix.iter().try_for_each(|fix| write!(formatter, "; {fix}"))
    }
}

impl std::error::Error for Diagnostic {}

/// Why there is no agent.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The agent's files have problems, and these are all that were found.
    #[error("{}", .0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))]
    Invalid(Vec<Diagnostic>),
    /// The project folder or a manifest file cannot be read.
    #[error("cannot read {}", path.display())]
    Unreadable {
        /// Which.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
    /// A file is not a manifest that this version can run.
    #[error("cannot use {}", path.display())]
    Manifest {
        /// The file.
        path: PathBuf,
        /// Why.
        source: ManifestError,
    },
    /// A manifest holds something that no agent may have.
    #[error(transparent)]
    Agent(#[from] AgentError),
}

impl From<Diagnostic> for LoadError {
    fn from(problem: Diagnostic) -> Self {
        Self::Invalid(vec![problem])
    }
}
