//! A session as it stands.

use eve_instr_model::{Caller, Origin, SessionId};
use serde::{Deserialize, Serialize};

use crate::{Error, Prompt, Session, WaitingCall, journal::Log};

/// What a session's model currently sees.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SessionView {
    /// The history, with the system text and tools of the latest call.
    pub prompt: Prompt,
    /// Its size in tokens: the provider's last count, and an estimate for what changed.
    pub tokens: u64,
    /// How many turns have begun, failed ones too.
    pub turns: u64,
    /// Whether the latest has ended.
    pub status: SessionStatus,
    /// Whether the latest turn failed after a reply, so that `resume` would carry it on.
    pub is_stranded: bool,
    /// The caller of the latest turn.
    pub caller: Option<Caller>,
    /// The user-role instructions that a clear or a summary has removed from history.
    pub removed_instructions: Vec<Origin>,
    /// The session that this one replaced.
    pub predecessor: Option<SessionId>,
}

/// Whether a session has an open turn.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionStatus {
    /// It has none.
    Idle,
    /// A turn is running, or was interrupted.
    Open,
    /// A turn waits for answers to these calls.
    Parked(Vec<WaitingCall>),
}

impl Session {
    /// What is committed now. It does not wait for a running turn.
    pub async fn view(&self) -> Result<SessionView, Error> {
        let log = Log::open_existing(self).await?;
        let state = log.state();
        let status = match state.open_turn().map(|turn| turn.waiting()) {
            None => SessionStatus::Idle,
            Some(calls) if calls.is_empty() => SessionStatus::Open,
            Some(calls) => SessionStatus::Parked(calls),
        };
        Ok(SessionView {
            prompt: state.prompt.clone(),
            tokens: state.size(),
            turns: state.turns,
            status,
            predecessor: state
                .start
                .as_ref()
                .and_then(|start| Some(start.predecessor.as_ref()?.id.clone())),
            is_stranded: state.is_stranded(),
            caller: state.caller.as_deref().cloned(),
            removed_instructions: state.removed_instructions(),
        })
    }
}
