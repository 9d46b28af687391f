//! The configuration of one JavaScript runtime.

use std::{fmt, path::PathBuf, sync::Arc};

use crate::{environment::Environment, observer::Observer};

/// Receives a runtime's console output, and its uses of unsupported APIs.
pub trait Output: Send + Sync {
    /// Code has written `text` to the console. The text may hold control characters.
    fn print(&self, text: &str);
    /// Code has used an unsupported API, and is about to get an error with this `message` and
    /// `stack`. The code may catch the error.
    fn refused(&self, message: &str, stack: &str);
    /// Like [`refused`](Self::refused), but the running jobs should fail: code that caught the
    /// error would wait for ever.
    fn stranded(&self, message: &str, stack: &str) {
        self.refused(message, stack);
    }
}

/// The configuration of one JavaScript runtime.
#[derive(Clone)]
#[non_exhaustive]
pub struct HostOptions {
    /// What `process.env` starts with.
    pub environment: Environment,
    /// An absolute path: `process.cwd()`, and the base of relative file paths.
    pub project_root: PathBuf,
    /// Takes console output and refusals.
    pub output: Arc<dyn Output>,
    /// The most bytes that pending file reads may hold, before the runtime's memory limit counts
    /// them.
    pub read_bytes: u64,
    /// Is notified of each read from outside the engine.
    pub observer: Option<Arc<dyn Observer>>,
}

impl HostOptions {
    /// Options with no observer.
    pub fn new(environment: Environment, project_root: PathBuf, output: Arc<dyn Output>) -> Self {
        Self { environment, project_root, output, read_bytes: crate::READ_BYTES, observer: None }
    }

    pub(crate) fn observe(&self, tell: impl FnOnce(&dyn Observer)) {
        if let Some(observer) = &self.observer {
            tell(observer.as_ref());
        }
    }
}

impl fmt::Debug for HostOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("HostOptions")
            .field("root", &self.project_root)
            .finish_non_exhaustive()
    }
}
