//! What one JavaScript runtime sees of the world.

use std::{fmt, path::PathBuf, sync::Arc};

use crate::{environment::Environment, observer::Observer};

/// Takes what a runtime has to say.
pub trait Output: Send + Sync {
    /// Code has written `text` to the console. It may hold control characters.
    fn print(&self, text: &str);
    /// Code has used something that is not provided, and is about to be thrown `message`, which it
    /// may catch. `stack` is the error's.
    fn refused(&self, message: &str, stack: &str);
    /// The same, where code that catches the error would wait for an answer that is now lost.
    fn stranded(&self, message: &str, stack: &str) {
        self.refused(message, stack);
    }
}

/// What one JavaScript runtime sees of the world.
#[derive(Clone)]
#[non_exhaustive]
pub struct HostOptions {
    /// What `process.env` starts with.
    pub environment: Environment,
    /// An absolute path: `process.cwd()`, and the base of relative file paths.
    pub project_root: PathBuf,
    /// Takes console output and refusals.
    pub output: Arc<dyn Output>,
    /// Bytes that file reads may hold at once before the runtime's own limit counts them.
    pub read_bytes: u64,
    /// Told of each outside read.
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
