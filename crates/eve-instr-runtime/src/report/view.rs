//! A read-only view of a session's committed state.

use eve_instr_model::{Caller, Origin, SessionId};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Prompt, Session, SessionStatus, WaitingCall,
    journal::{SessionLog, turn_status},
};

/// What a session's model currently sees.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SessionView {
    /// The history, with the system text and tools of the latest call.
    pub prompt: Prompt,
    /// The prompt's size in tokens: the provider's last count, plus an estimate for what changed.
    pub tokens: u64,
    /// How many turns have begun, failed ones too.
    pub turns: u64,
    /// Whether a turn is open.
    pub status: SessionStatus,
    /// The calls that keep a parked turn waiting.
    pub waiting: Vec<WaitingCall>,
    /// Whether the latest turn failed or was cancelled after a reply, so that `resume` would continue it.
    pub is_stranded: bool,
    /// Whether a crash or a cancellation kept the agent's memories from capturing the latest turn. The next
    /// input, clear or compaction captures it, on a runtime that has the agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_pending_capture: bool,
    /// The caller of the latest turn.
    pub caller: Option<Caller>,
    /// The user-role instructions that a clear or a summary has removed from history.
    pub removed_instructions: Vec<Origin>,
    /// The session that this one replaced.
    pub predecessor: Option<SessionId>,
}

impl Session {
    /// Returns the session's committed state, without waiting for a running turn.
    pub async fn view(&self) -> Result<SessionView, Error> {
        let log = SessionLog::open_existing(self).await?;
        let state = log.state();
        Ok(SessionView {
            prompt: state.prompt.clone(),
            tokens: state.size(),
            turns: state.turns,
            status: self.journal().status(&self.key, log.revision, turn_status(state)).await?,
            waiting: state.waiting(),
            predecessor: state
                .start
                .as_ref()
                .and_then(|start| Some(start.predecessor.as_ref()?.id.clone())),
            is_stranded: state.is_stranded(),
            has_pending_capture: state.owes_capture && !state.scopes.is_empty(),
            caller: state.caller.as_deref().cloned(),
            removed_instructions: state.removed_instructions(),
        })
    }
}
