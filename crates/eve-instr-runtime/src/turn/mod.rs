//! The async shell around the rules: it runs the store, resolvers, models and tools, stages what came
//! of them, and asks the rules what is next.

mod begin;
mod call;
mod choose_model;
mod choose_tools;
mod compact;
mod evaluation;
mod guard;
mod kept;
mod memory;
mod observer;
mod relabelled;
mod resolve;
mod review;
mod steps;
mod tools;

pub(crate) use begin::{begin, resume};
pub(crate) use call::traced_call;
pub(crate) use compact::Compactor;
pub(crate) use observer::Observer;
pub(crate) use resolve::{Evaluator, TurnSetup};
pub(crate) use steps::Turn;
