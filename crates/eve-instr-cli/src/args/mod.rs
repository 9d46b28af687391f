//! Options and arguments that more than one command takes.

mod global;
mod shared;

pub(crate) use self::{global::Options, shared::*};
