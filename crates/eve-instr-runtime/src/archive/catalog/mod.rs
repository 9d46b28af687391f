//! Finding sessions, and removing many at once, through the store's index.

mod find;
mod prune;
mod query;
mod scan;

pub use self::{
    prune::{Prune, Pruned},
    query::{Cursor, FoundSession, SessionPage, SessionQuery},
};
