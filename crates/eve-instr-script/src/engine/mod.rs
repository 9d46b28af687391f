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
mod paused_clock;
mod pins;
mod pool;
mod questions;
mod refusals;
pub mod requests;
mod runner;
mod session_data;
mod setup;
mod shared;
mod spares;
mod stand_in;
mod view;

pub use blocking::block_on;
pub use contract::{Engine, Instance, Job};
pub use facts::{Fact, Facts};
pub use failure::Failure;
pub use host::{Host, PendingJob};
pub use limits::Limits;
pub use offer::Offer;
pub use pins::{FetchRequest, FetchResponse, Pins};
pub use pool::Pool;
pub use questions::{Query, Wait};
pub use runner::Runner;
pub use setup::{Monitor, Setup};
pub use stand_in::{StandIn, StandIns};
