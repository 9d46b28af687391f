//! The tools and notices that eve-instr gives a model by itself. They know nothing of a session.

pub(crate) mod announcement;
pub(crate) mod excerpt;
pub(crate) mod paging;
pub(crate) mod search;
pub(crate) mod skills;

use std::fmt::Display;

use eve_instr_model::ToolOutput;

/// Answers a call of a built-in tool whose arguments are of no use.
pub(crate) fn invalid_input(why: impl Display) -> ToolOutput {
    ToolOutput::error(format!("invalid input: {why}"))
}
