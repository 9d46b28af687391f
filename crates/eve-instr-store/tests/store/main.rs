//! What the stores promise. `docs/durability.md` lists the main promises.

#![allow(clippy::unwrap_used, reason = "in a test's helper, a panic is the test's failure")]

#[cfg(feature = "conformance")]
mod broken;
#[cfg(all(unix, any(feature = "postgres", feature = "sqlite")))]
mod migration;
#[cfg(all(unix, feature = "postgres"))]
mod postgres;
#[cfg(all(unix, any(feature = "postgres", feature = "sqlite")))]
mod processes;
#[cfg(all(unix, feature = "sqlite"))]
mod sqlite;
#[cfg(all(unix, any(feature = "postgres", feature = "sqlite")))]
mod support;
