//! The built-in tools and notices that eve-instr gives a model. They do not depend on a session's state.

pub(crate) mod announcement;
pub(crate) mod excerpt;
pub(crate) mod paging;
pub(crate) mod search;
pub(crate) mod skills;

use std::fmt::Display;

use eve_instr_model::ToolOutput;

/// The result for a call of a built-in tool with invalid arguments.
pub(crate) fn invalid_input(why: impl Display) -> ToolOutput {
    ToolOutput::error(format!("invalid input: {why}"))
}
