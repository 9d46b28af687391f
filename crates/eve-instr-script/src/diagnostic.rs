//! A problem in an author's file: its location, its cause and its fix.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One problem in an author's file. The text may quote that file, control characters included.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The file's `/`-separated path from the project root. For a scenario, its path as it was found.
    pub file: String,
    /// The line in the author's own source, counted from 1.
    pub line: Option<u32>,
    /// The description of the problem.
    pub message: String,
    /// How to fix the problem.
    pub fix: Option<String>,
    #[serde(skip)]
    is_unsupported: bool,
}

impl Diagnostic {
    /// A problem with no line and no fix.
    pub fn new(file: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            file: file.into(),
            line: None,
            message: message.into(),
            fix: None,
            is_unsupported: false,
        }
    }

    /// Sets the line.
    #[must_use]
    pub fn at(self, line: impl Into<Option<u32>>) -> Self {
        Self { line: line.into(), ..self }
    }

    /// Marks the problem as a feature that eve-instr lacks, and not as the author's mistake.
    #[must_use]
    pub fn unsupported(self) -> Self {
        Self { is_unsupported: true, ..self }
    }

    /// Whether [`Diagnostic::unsupported`] has marked the problem. The mark is not serialized.
    pub fn is_unsupported(&self) -> bool {
        self.is_unsupported
    }

    /// Sets the fix.
    #[must_use]
    pub fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// The message after its place, as in `FILE:LINE: MESSAGE`, without the fix.
    pub fn located(&self) -> String {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        format!("{}{line}: {}", self.file, self.message)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.located())?;
        match &self.fix {
            Some(fix) => write!(formatter, "; {fix}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Diagnostic {}

/// A problem with a file that does not stop the build.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Note {
    /// A tool, a setting or a file has a problem, and is left out. Or code caught the error of an
    /// unsupported API, and may have left something out.
    Failed(Diagnostic),
    /// A folder, file or field is ignored, such as one for a part of eve that eve-instr lacks.
    Unsupported(Diagnostic),
    /// A static module read a volatile value, such as the clock. Its result is fixed until the next build.
    Frozen(Diagnostic),
    /// A file runs in eve-instr, but uses an API form that the project's eve version rejects or deprecates.
    Incompatible(Diagnostic),
}

impl Note {
    /// The file and the message.
    pub fn diagnostic(&self) -> &Diagnostic {
        let (Self::Failed(about)
        | Self::Unsupported(about)
        | Self::Frozen(about)
        | Self::Incompatible(about)) = self;
        about
    }
}
