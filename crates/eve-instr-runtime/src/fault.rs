//! Failures that a turn survives, with their full causes, given to the program's hook and not as events.

use derive_more::Display;
use eve_instr_model::{BoxError, SessionId, TenantId, ToolCall, describe_error};

/// Some work failed, and the turn goes on.
///
/// It displays with the whole chain of causes, which may be private. So it is passed only to
/// [`on_fault`](crate::RuntimeBuilder::on_fault), and is not a turn event.
#[derive(Debug, Display)]
#[display("{work}: {}", describe_error(&**error))]
#[non_exhaustive]
pub struct Fault {
    /// The tenant, if the session belongs to one.
    pub tenant: Option<TenantId>,
    /// The session in which the failure happened.
    pub session: SessionId,
    /// The work that failed.
    pub work: FailedWork,
    /// The error, with its chain of causes. If the chain quotes a secret of the turn, this is only the
    /// chain's redacted text.
    pub error: BoxError,
}

impl Fault {
    /// The tool call that failed, or whose approval policy failed.
    pub fn call(&self) -> Option<&ToolCall> {
        match &self.work {
            FailedWork::Tool(call) | FailedWork::Policy(call) => Some(call),
            FailedWork::Capture { .. } | FailedWork::Compaction => None,
        }
    }
}

/// Work whose failure does not fail a turn. It displays as a failure message.
#[derive(Debug, Clone, PartialEq, Eq, Display)]
#[non_exhaustive]
pub enum FailedWork {
    /// A tool call.
    #[display("tool `{}` failed", _0.name)]
    Tool(ToolCall),
    /// The approval policy of a tool call.
    #[display("the approval policy of tool `{}` failed", _0.name)]
    Policy(ToolCall),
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
