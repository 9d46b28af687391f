//! The rules of a session, with no I/O. Time and ids are inputs.
//!
//! [`State::apply`] is the only way that state changes, live or on replay. [`opening`] decides which turn a
//! request is for, and [`next`] decides that turn's next step. The other functions stage the outcome of an
//! action in a [`Draft`], as the entries to commit.

pub(crate) mod answers;
pub(crate) mod choices;
pub(crate) mod decide;
mod deployment;
mod draft;
pub(crate) mod folds;
mod history;
pub(crate) mod memory;
mod next;
pub(crate) mod opening;
pub(crate) mod reply;
pub(crate) mod review;
mod state;
mod text_edits;
mod toolbox;
mod tracking;
mod turn_state;
pub(crate) mod unread;
pub(crate) mod values;
mod view;
pub(crate) mod window;

pub(crate) use decide::{ResolverResults, ScopeResults};
pub(crate) use deployment::{Deployment, statics};
pub(crate) use draft::Draft;
pub(crate) use history::is_seed;
pub(crate) use next::{Action, CallRules, LocalTurnProgress, NextStep, StagedWork, next};
pub(crate) use state::{Predecessor, State};
pub(crate) use toolbox::{Toolbox, ValidSchemas, repair_arguments};
pub(crate) use turn_state::{OpenToolCall, ToolCallStatus, TurnState};
