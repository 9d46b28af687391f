//! Routes, request bodies and clients, against a strict mock.
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod bodies;
mod echo;
mod facts;
mod options;
#[cfg(feature = "prices")]
mod prices;
mod prompts;
mod released;
mod routes;
mod scripted;

#[cfg(feature = "http")]
mod claude;
#[cfg(feature = "http")]
mod client;
#[cfg(feature = "http")]
mod compatible;
#[cfg(feature = "http")]
mod direct;
#[cfg(feature = "http")]
mod failures;
#[cfg(feature = "http")]
mod past_routes;
#[cfg(feature = "http")]
mod sending;
#[cfg(feature = "http")]
mod sessions;
#[cfg(feature = "http")]
mod streams;
