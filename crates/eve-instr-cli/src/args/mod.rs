//! Options and arguments that more than one command takes.

mod global;
mod shared;
mod turn;

pub(crate) use self::{
    global::Options,
    shared::*,
    turn::{TurnName, turn_number},
};
