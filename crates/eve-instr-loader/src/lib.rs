//! Reads an agent folder.

#[cfg(feature = "typescript")]
mod host;
