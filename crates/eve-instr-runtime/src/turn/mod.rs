//! The driver that carries out the decisions of `rules`. It runs resolvers, models and tools, stages their
//! results, and asks the rules for the next step.

mod begin;
mod call;
mod cancel;
mod choose_model;
mod choose_tools;
mod compact;
mod evaluation;
mod faults;
mod guard;
mod memory;
mod models;
mod observer;
mod relabelled;
mod resolve;
mod review;
mod session_cache;
pub(crate) mod spans;
mod steps;
mod tools;

pub(crate) use begin::{begin, carry_on, changed_on_resume, preview};
pub(crate) use call::call_model;
pub(crate) use cancel::cancel;
pub(crate) use compact::compact_on_request;
pub(crate) use models::model_options;
pub(crate) use observer::TurnObserver;
pub(crate) use resolve::{PARKED_AGENTS, ResolverEvaluator, TurnSetup, USAGE_LIMIT};
pub(crate) use steps::Turn;
