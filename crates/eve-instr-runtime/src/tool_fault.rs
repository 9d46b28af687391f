//! A failure of a tool's own code, in full.

use std::fmt;

use eve_instr_model::{BoxError, SessionId, TenantId, ToolCall};

use crate::error::describe;

/// A tool, or its approval policy, failed. The turn goes on.
///
/// It displays with the whole chain of causes, which may hold secrets. That is why it is given to
/// [`on_tool_fault`](crate::RuntimeBuilder::on_tool_fault), and is no event.
#[derive(Debug)]
#[non_exhaustive]
pub struct ToolFault {
    /// The tenant, if the session belongs to one.
    pub tenant: Option<TenantId>,
    /// The session.
    pub session: SessionId,
    /// The call.
    pub call: ToolCall,
    /// Whether it was the approval policy that failed, and not the tool.
    pub in_policy: bool,
    /// The error.
    pub error: BoxError,
}

impl fmt::Display for ToolFault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = if self.in_policy { "the approval policy of tool" } else { "tool" };
        write!(formatter, "{what} `{}` failed: {}", self.call.name, describe(&*self.error))
    }
}
