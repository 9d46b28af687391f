//! The configuration of one JavaScript runtime.

use std::{path::PathBuf, sync::Arc};

use crate::{
    environment::Environment,
    observer::{OutsideRead, ReadObserver},
};

/// Receives a runtime's console output, and its uses of unsupported APIs.
pub trait ConsoleSink: Send + Sync {
    /// Code has written `text` to the console. The text may hold control characters.
    fn print(&self, text: &str);
    /// Code has used an unsupported API, and is about to get an error with this `message` and
    /// `stack`. If `is_fatal`, the running jobs should fail: code that caught the error would hang.
    fn refused(&self, message: &str, stack: &str, is_fatal: bool);
}

/// The configuration of one JavaScript runtime.
pub struct HostOptions {
    /// The initial variables of `process.env`.
    pub environment: Environment,
    /// An absolute path: `process.cwd()`, and the base of relative file paths.
    pub project_root: PathBuf,
    /// Receives console output, and reports of unsupported APIs.
    pub output: Arc<dyn ConsoleSink>,
    /// The byte limit for one file read, and for all background reads that JavaScript has yet to receive.
    pub read_bytes: u64,
    /// A callback for each read from outside the engine.
    pub observer: Option<Arc<ReadObserver>>,
}

impl HostOptions {
    pub(crate) fn observe(&self, read: OutsideRead) {
        if let Some(observer) = &self.observer {
            observer(read);
        }
    }
}
