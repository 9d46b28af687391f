//! Options and arguments that more than one command takes.

mod global;
mod limits;
mod prices;
mod shared;
mod turn;

pub(crate) use self::{
    global::Options,
    prices::PriceFile,
    shared::*,
    turn::{TurnName, turn_number},
};
