//! Running modules, whichever engine does it.
//!
//! An [`Engine`] starts an [`Instance`] for a build or a session. Each [`Job`] that it is given
//! holds one of the [`requests`] as JSON, and the code asks its [`Host`] for what it needs on the
//! way. A [`Runner`] is the caller's handle of an instance, and a [`Pool`] bounds their number.

mod blocking;
mod contract;
mod facts;
mod failure;
mod host;
mod limits;
mod mailbox;
mod offer;
mod offer_ids;
mod paused_clock;
mod pins;
mod pool;
mod questions;
mod refusals;
pub(crate) mod requests;
mod runner;
mod session_data;
mod setup;
mod shared;
mod spares;
mod stand_in;
mod view;

pub(crate) use blocking::block_on;
pub(crate) use contract::{Engine, Instance, Job};
pub(crate) use facts::{Fact, Facts};
pub(crate) use failure::Failure;
pub(crate) use host::Host;
pub use limits::Limits;
pub(crate) use offer::Offer;
pub use pins::{FetchRequest, FetchResponse, Pins};
pub(crate) use pool::Pool;
pub(crate) use runner::Runner;
pub(crate) use setup::{Monitor, Setup};
pub use stand_in::StandIn;
pub(crate) use stand_in::StandIns;
