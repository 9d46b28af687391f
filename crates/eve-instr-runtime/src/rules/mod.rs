//! The rules of a session, with no I/O. Time and ids are inputs.
//!
//! [`State::apply`] is the only way that state changes, live or on replay. [`next`] says what a turn
//! does now. The methods of [`Draft`] turn what came of that into the entries to commit.

mod announcement;
mod answers;
mod choices;
mod decide;
mod deferred;
mod deployment;
mod draft;
pub(crate) mod folds;
mod history;
mod memory;
mod next;
mod reply;
pub(crate) mod review;
mod skills;
mod state;
mod toolbox;
mod tracking;
mod turn_state;
mod view;
pub(crate) mod window;

pub(crate) use decide::{Resolved, Values};
pub(crate) use deployment::Deployment;
pub(crate) use draft::Draft;
pub(crate) use next::{Action, Progress, TurnRules, next};
pub(crate) use reply::Lesson;
pub(crate) use skills::SkillSet;
pub(crate) use state::{Predecessor, State};
pub(crate) use toolbox::Toolbox;
pub(crate) use turn_state::{CallStatus, OpenCall, TurnState};
