//! What else is read from a journal, beside its [`State`](super::State).
//!
//! Each fold names every kind of entry, so that a new kind cannot be forgotten.

mod attempt;
mod cache_break;
mod calls;
mod conversation;
mod prompt_diff;
mod turn_ends;

pub(crate) use attempt::{Attempts, EarlierAttempt};
pub(crate) use cache_break::compare;
pub(crate) use calls::{Calls, MadeCall};
pub(crate) use conversation::Conversation;
pub(crate) use prompt_diff::{ListDiff, PromptDiff};
pub(crate) use turn_ends::TurnEnds;
