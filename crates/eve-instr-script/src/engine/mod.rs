//! The parts of running modules that both engines share.
//!
//! An [`Engine`] starts an [`Instance`] for a build or a session. Each [`Job`] runs one of the [`requests`],
//! and the running code calls into Rust through its [`EngineHost`]. Callers reach an instance through an
//! [`InstanceRunner`], and a [`Pool`] bounds the number of instances.

mod blocking;
mod config;
mod contract;
mod facts;
mod failure;
mod host;
mod host_calls;
mod limits;
mod offer;
mod offer_ids;
mod paused_clock;
mod pins;
mod pool;
mod refusals;
pub(crate) mod requests;
mod result_slot;
mod reusable;
mod runner;
mod stand_in;
mod view;

pub(crate) use blocking::block_on;
pub(crate) use config::{EventSink, InstanceConfig};
pub(crate) use contract::{Engine, Instance};
pub(crate) use facts::{SessionFact, SessionFacts};
pub(crate) use failure::Failure;
pub(crate) use host::{EngineHost, Job};
pub(crate) use host_calls::SyncCall;
pub use limits::Limits;
pub(crate) use offer::ToolOfferHandle;
pub use pins::{FetchRequest, Pins};
pub(crate) use pool::{Pool, PoolGate};
pub(crate) use runner::InstanceRunner;
pub use stand_in::StandIn;
pub(crate) use stand_in::StandIns;
