//! The state of a session's latest turn.

use std::sync::Arc;

use eve_instr_model::{
    Caller, Message, Origin, Part, ToolCall, ToolOutput,
    journal::{Ending, ToolProgress, TurnStart},
};
use serde::{Deserialize, Serialize};

use super::tracking::Tracking;
use crate::{WaitingCall, WaitingFor};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TurnState {
    pub(crate) start: Arc<TurnStart>,
    /// Where in history the turn's messages begin.
    pub(crate) first_message: usize,
    /// Until the first reply, the tracking to go back to if the turn is withdrawn.
    pub(super) pending: Option<Tracking>,
    /// Whether a reply has made its input a part of history.
    pub(crate) has_reply: bool,
    /// The latest reply's tool calls, until all have their results.
    pub(crate) calls: Vec<OpenCall>,
    /// Replies since the turn began or was reopened.
    pub(crate) steps: u32,
    pub(crate) ending: Option<Ending>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenCall {
    pub(crate) call: ToolCall,
    pub(crate) status: CallStatus,
    pub(crate) approver: Option<Caller>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum CallStatus {
    Proposed,
    Asked { once: bool },
    Approved,
    Started,
    Delegated,
    Finished(ToolOutput),
}

impl From<&ToolProgress> for CallStatus {
    fn from(progress: &ToolProgress) -> Self {
        match progress {
            ToolProgress::Asked { once } => Self::Asked { once: *once },
            ToolProgress::Decided { approved: true, .. } => Self::Approved,
            // Its result follows in the same commit.
            ToolProgress::Decided { approved: false, .. } => Self::Proposed,
            ToolProgress::Started => Self::Started,
            ToolProgress::Delegated => Self::Delegated,
            ToolProgress::Finished(output) => Self::Finished(output.clone()),
        }
    }
}

impl TurnState {
    pub(super) fn new(start: Arc<TurnStart>, first_message: usize, tracking: Tracking) -> Self {
        let pending = Some(tracking);
        Self {
            start,
            first_message,
            pending,
            has_reply: false,
            calls: Vec::new(),
            steps: 0,
            ending: None,
        }
    }

    pub(crate) fn call(&self, id: &str) -> Option<&OpenCall> {
        self.calls.iter().find(|open| open.call.id == id)
    }

    pub(super) fn calls_that_are(
        &self,
        statuses: &[CallStatus],
    ) -> impl Iterator<Item = &OpenCall> {
        self.calls.iter().filter(|open| statuses.contains(&open.status))
    }

    /// The calls that keep the turn parked.
    pub(crate) fn waiting(&self) -> Vec<WaitingCall> {
        let waiting = self.calls.iter().filter_map(|OpenCall { call, status, .. }| {
            let waiting_for = match status {
                CallStatus::Asked { .. } => WaitingFor::Approval,
                CallStatus::Delegated => WaitingFor::Result,
                _ => return None,
            };
            Some(WaitingCall { call: call.clone(), waiting_for })
        });
        waiting.collect()
    }

    pub(super) fn note_reply(&mut self, reply: &Message) {
        (self.pending, self.has_reply) = (None, true);
        self.steps += 1;
        let proposed = |call: &ToolCall| OpenCall {
            call: call.clone(),
            status: CallStatus::Proposed,
            approver: None,
        };
        self.calls = reply.tool_calls().map(proposed).collect();
    }

    /// One message for each call if all have finished, and otherwise none.
    pub(super) fn take_results(&mut self) -> Vec<Message> {
        let result = |OpenCall { call, status, .. }: &OpenCall| match status {
            CallStatus::Finished(output) => Some(Message {
                origin: Origin::Tool { name: call.name.clone() },
                parts: vec![Part::ToolResult { call: call.id.clone(), output: output.clone() }],
            }),
            _ => None,
        };
        if !self.calls.iter().all(|open| matches!(open.status, CallStatus::Finished(_))) {
            return Vec::new();
        }
        std::mem::take(&mut self.calls).iter().filter_map(result).collect()
    }
}
