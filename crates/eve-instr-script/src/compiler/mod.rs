//! Compiles an author's files into modules that an engine can run.

mod compile;
mod imports;
mod nesting;
mod packages;
mod prune;
mod resolve;
mod sources;

#[cfg(unix)]
pub(crate) use compile::compile;
pub use nesting::NESTING;
pub(crate) use packages::with_installed_packages;
pub(crate) use sources::ProjectModules;
