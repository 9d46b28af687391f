//! The async shell around the rules: it runs the store, resolvers, models and tools.

mod begin;
mod call;
mod compact;
mod guard;
mod lineage;
mod log;
mod outage;
mod redelivery;
mod reply;
mod resolve;
mod tools;
mod turn;

pub(crate) use begin::{begin, resume};
pub(crate) use call::traced_call;
pub(crate) use compact::Compactor;
pub(crate) use log::{LiveSessions, Log, Reader};
pub(crate) use outage::{retrying, unlock};
pub(crate) use resolve::{Evaluator, TurnSetup};
pub(crate) use turn::{Observer, Turn};
