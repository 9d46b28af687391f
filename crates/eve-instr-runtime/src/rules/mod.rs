//! The rules of a session, with no I/O. Time and ids are inputs.
//!
//! [`State::apply`] is the only way that state changes, live or on replay. Decisions are methods of
//! [`Draft`], which turn what resolvers returned into the entries to commit.

mod announcement;
pub(crate) mod compaction;
mod decide;
mod deployment;
mod draft;
mod gauge;
mod skills;
mod state;
pub(crate) mod summary_prompt;
mod tracking;
mod turn_state;

pub(crate) use decide::{Resolved, Values};
pub(crate) use deployment::Deployment;
pub(crate) use draft::Draft;
pub(crate) use skills::{SKILL_TOOL, SkillSet};
pub(crate) use state::State;
pub(crate) use turn_state::{CallStatus, TurnState};
