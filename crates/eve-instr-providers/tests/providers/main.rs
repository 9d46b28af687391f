//! Routes, request bodies and clients, against a strict mock.
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod bodies;
mod echo;
mod prompts;
mod routes;

#[cfg(feature = "http")]
mod client;
#[cfg(feature = "http")]
mod failures;
#[cfg(feature = "http")]
mod sessions;
#[cfg(feature = "http")]
mod streams;
