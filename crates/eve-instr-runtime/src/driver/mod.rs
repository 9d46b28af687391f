//! The async shell around the rules: it runs the store, resolvers, models and tools, stages what came
//! of them, and asks the rules what is next.

mod appending;
mod begin;
mod built_text;
mod call;
mod choose_model;
mod choose_tools;
mod compact;
mod documents;
mod evaluation;
mod guard;
mod kept;
mod lineage;
mod log;
mod memory;
mod observer;
mod outage;
mod queue;
mod reader;
mod relabelled;
mod resolve;
mod review;
mod tools;
mod turn;

pub(crate) use appending::{Appending, write};
pub(crate) use begin::{begin, resume};
pub(crate) use call::traced_call;
pub(crate) use compact::Compactor;
pub(crate) use documents::memory_key;
pub(crate) use log::{LiveSessions, Log};
pub(crate) use observer::Observer;
pub(crate) use outage::retrying;
pub(crate) use queue::{Held, Queues, Ticket};
pub(crate) use reader::{CommitEnd, Reader, Salvage, StoredCommit, place_of};
pub(crate) use resolve::{Evaluator, TurnSetup};
pub(crate) use turn::Turn;
