//! Options and arguments that more than one command takes.

mod global;

mod prices;
mod shared;

pub(crate) use self::{global::GlobalOptions, prices::PriceArgs, shared::*};
