//! From an author's files to modules that an engine can run.

mod compile;
mod files;
mod imports;
mod nesting;
mod packages;
mod prune;
mod resolve;
mod sources;

#[cfg(unix)]
pub(crate) use compile::imports_of;
pub use files::Files;
pub use nesting::NESTING;
pub use packages::with_installed_packages;
pub use sources::Sources;
