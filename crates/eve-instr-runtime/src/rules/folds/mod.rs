//! Folds that read from a journal the facts that its [`State`](super::State) does not hold.
//!
//! Each fold matches every kind of entry, so that a new kind cannot be forgotten.

mod attempt;
mod cache_break;
mod calls;
mod conversation;
mod prompt_diff;
mod turn_ends;
mod usage;

use std::collections::BTreeMap;

use eve_instr_model::JsonText;

pub(crate) use attempt::{AttemptFinder, EarlierAttempt};
pub(crate) use cache_break::{compare, shared_messages};
pub(crate) use calls::{CallRebuilder, PreviousCall, RebuiltCall, ordinary_call};
pub(crate) use conversation::Conversation;
pub(crate) use prompt_diff::{ListDiff, PromptDiff};
pub(crate) use turn_ends::TurnEnds;
pub(crate) use usage::{CallTracker, usage_in};

/// A fact that the journal gives only by an entry's position. It is read as a commit is decoded, so
/// that no fold looks at an entry's neighbours.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum ImpliedFact<'a> {
    Nothing,
    /// This `Call` was copied by a fork, and was made by another session.
    CopiedCall,
    /// This `Wasted` is the usage of a call that failed, and not of an attempt that was retried.
    UsageOfFailedCall,
    /// This `Captured` belongs to the turn that ended last, as does any state that the capture set.
    CaptureOfLastTurn,
    /// The tool of this `Tool` entry changed these values of the session's state.
    ToolState(&'a BTreeMap<String, JsonText>),
}

/// A pattern for the entries that only [`State`](super::State) and a replay use.
macro_rules! bookkeeping {
    () => {
        Entry::Rules(_)
            | Entry::Versions(_)
            | Entry::Untracked(_)
            | Entry::Memos { .. }
            | Entry::System(_)
            | Entry::Tools(_)
            | Entry::DeferredTools(_)
            | Entry::SessionTools { .. }
            | Entry::Model(_)
            | Entry::ModelSelected { .. }
            | Entry::Options(_)
            | Entry::Overflowed(_)
            | Entry::WindowLowered(_)
            | Entry::WindowReset
            | Entry::Crowded(_)
            | Entry::StateChanged(_)
            | Entry::StateEdited(_)
            | Entry::MemoryScoped { .. }
            | Entry::Recalled { .. }
            | Entry::Forgotten(_)
            | Entry::CancelRequested
            | Entry::Inherited { .. }
    };
}
pub(crate) use bookkeeping;
