//! Tool and background failures with their full causes, given to the program's hooks and not as events.

use std::fmt;

use derive_more::Display;
use eve_instr_model::{BoxError, SessionId, TenantId, ToolCall, describe_error};

use crate::Session;

/// A tool, or its approval policy, failed. The turn goes on.
///
/// It displays with the whole chain of causes, which may hold secrets. So it is passed only to
/// [`on_tool_fault`](crate::RuntimeBuilder::on_tool_fault), and is not a turn event.
#[derive(Debug)]
#[non_exhaustive]
pub struct ToolFault {
    /// The tenant, if the session belongs to one.
    pub tenant: Option<TenantId>,
    /// The session in which the failure happened.
    pub session: SessionId,
    /// The tool call that failed, or whose policy failed.
    pub call: ToolCall,
    /// Whether it was the approval policy that failed, and not the tool.
    pub in_policy: bool,
    /// The error, with its chain of causes.
    pub error: BoxError,
}

impl fmt::Display for ToolFault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = if self.in_policy { "the approval policy of tool" } else { "tool" };
        write!(formatter, "{what} `{}` failed: {}", self.call.name, describe_error(&*self.error))
    }
}

/// Background work failed, and the turn continues. Like a [`ToolFault`], it may hold secrets.
#[derive(Debug, Display)]
#[display("{work}: {}", describe_error(&**error))]
#[non_exhaustive]
pub struct BackgroundFault {
    /// The tenant, if the session belongs to one.
    pub tenant: Option<TenantId>,
    /// The session in which the failure happened.
    pub session: SessionId,
    /// The work that failed.
    pub work: BackgroundWork,
    /// The error, with its chain of causes.
    pub error: BoxError,
}

/// Work whose failure does not fail a turn. It displays as a failure message.
#[derive(Debug, Clone, PartialEq, Eq, Display)]
#[non_exhaustive]
pub enum BackgroundWork {
    /// A memory's capture of a completed turn.
    #[display("memory `{slot}` did not capture this turn")]
    Capture {
        /// The memory's slot.
        slot: String,
    },
    /// An automatic compaction.
    #[display("compaction failed, and history is unchanged")]
    Compaction,
}

impl BackgroundFault {
    pub(crate) fn report(session: &Session, work: BackgroundWork, error: BoxError) {
        if let Some(hook) = &session.shared.options.on_background_fault {
            hook(Self {
                tenant: session.key.tenant.clone(),
                session: session.id().clone(),
                work,
                error,
            });
        }
    }
}
