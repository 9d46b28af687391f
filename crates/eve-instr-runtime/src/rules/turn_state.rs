//! The state of a session's latest turn.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use eve_instr_model::{
    Caller, EveRule, EveRules, Message, Origin, Part, ToolCall, ToolOutput, ToolSpec, View,
    host::StateValues,
    journal::{Ending, Entry, ToolProgress, TurnStart},
};
use serde::{Deserialize, Serialize};

use super::tracking::AppendedTextTracking;
use crate::{WaitingCall, WaitingFor, builtins::search};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TurnState {
    pub(crate) start: Arc<TurnStart>,
    /// Where in history the turn's messages begin.
    pub(crate) first_message: usize,
    /// The tracking to restore if the turn ends with no reply and so leaves history. `None` after a reply.
    pub(super) pending: Option<AppendedTextTracking>,
    /// Whether the model has replied, which makes the turn's input permanent.
    pub(crate) has_reply: bool,
    /// The latest reply's tool calls, until all have their results.
    pub(crate) calls: Vec<OpenToolCall>,
    /// Replies since the turn began or was reopened.
    pub(crate) steps: u32,
    pub(crate) ending: Option<Ending>,
    pub(super) is_cancel_requested: bool,
    /// Whether the latest reply stopped at a limit on its length.
    pub(super) is_truncated: bool,
    /// Whether the latest reply's tool results end the turn, with no further model call.
    pub(super) is_answered_by_tools: bool,
    /// The state values at the turn's start and at its latest reply, for resolvers that run again.
    pub(crate) values_at_start: StateValues,
    pub(crate) values_at_reply: StateValues,
    /// For each slot, the ids of records already in history that this turn recalled again.
    pub(super) recalled_again: Arc<BTreeMap<String, BTreeSet<String>>>,
    /// The call that a person must approve for the session to pass its usage limit. No model sees this call.
    pub(super) request_to_continue: Option<ToolCall>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenToolCall {
    pub(crate) call: ToolCall,
    pub(crate) status: ToolCallStatus,
    pub(crate) approver: Option<Caller>,
    /// Whether this call has the session's first approval of its tool.
    pub(super) is_first_approved: bool,
    /// Whether the model wrapped the call in `eve__tool`. Only history keeps the wrapper.
    pub(super) is_deferred: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum ToolCallStatus {
    Proposed,
    Asked { once: bool },
    Approved,
    Started,
    Delegated,
    Finished(ToolOutput),
}

impl ToolCallStatus {
    /// The answer for which a call of this status keeps its turn parked.
    pub(super) fn waiting_for(&self) -> Option<WaitingFor> {
        match self {
            Self::Asked { .. } => Some(WaitingFor::Approval),
            Self::Delegated => Some(WaitingFor::Result),
            Self::Proposed | Self::Approved | Self::Started | Self::Finished(_) => None,
        }
    }

    pub(super) fn needs_review(&self) -> bool {
        matches!(self, Self::Proposed | Self::Approved)
    }

    /// Whether the call has yet to be started or refused.
    pub(crate) fn is_unstarted(&self) -> bool {
        matches!(self, Self::Proposed | Self::Asked { .. } | Self::Approved)
    }

    pub(super) fn is_running(&self) -> bool {
        *self == Self::Started
    }
}

impl From<&ToolProgress> for ToolCallStatus {
    fn from(progress: &ToolProgress) -> Self {
        match progress {
            ToolProgress::Asked { once } => Self::Asked { once: *once },
            ToolProgress::Decided { approved: true, .. } => Self::Approved,
            // A denied call's result follows in the same commit, so this status is only transient.
            ToolProgress::Decided { approved: false, .. } => Self::Proposed,
            ToolProgress::Started => Self::Started,
            ToolProgress::Delegated => Self::Delegated,
            ToolProgress::Finished(output) => Self::Finished(output.clone()),
        }
    }
}

/// An input is withdrawn if its turn ends with no reply. `pending` holds what `undo` gave, from the input
/// until a reply. Returns that value if `entry` withdraws the input.
pub(super) fn withdrawal<T>(
    pending: &mut Option<T>,
    entry: &Entry,
    undo: impl FnOnce() -> T,
) -> Option<T> {
    match entry {
        Entry::TurnStarted(_) => *pending = Some(undo()),
        Entry::Replied { .. } => *pending = None,
        Entry::TurnEnded(_) => return pending.take(),
        _ => {}
    }
    None
}

impl TurnState {
    pub(super) fn new(start: Arc<TurnStart>, first_message: usize, values: StateValues) -> Self {
        Self {
            start,
            first_message,
            pending: None,
            has_reply: false,
            calls: Vec::new(),
            steps: 0,
            ending: None,
            is_cancel_requested: false,
            is_truncated: false,
            is_answered_by_tools: false,
            values_at_start: values.clone(),
            values_at_reply: values,
            recalled_again: Arc::default(),
            request_to_continue: None,
        }
    }

    pub(crate) fn call(&self, id: &str) -> Option<&OpenToolCall> {
        self.calls.iter().find(|open| open.call.id == id)
    }

    /// The calls that keep the turn parked.
    pub(crate) fn waiting(&self) -> Vec<WaitingCall> {
        let waiting = self.calls.iter().filter_map(|OpenToolCall { call, status, .. }| {
            Some(WaitingCall { call: call.clone(), waiting_for: status.waiting_for()? })
        });
        let request = self.request_to_continue.clone();
        waiting
            .chain(request.map(|call| WaitingCall { call, waiting_for: WaitingFor::Approval }))
            .collect()
    }

    /// Asks to pass the usage limit. The id includes `replies`, so an earlier approval cannot match it.
    pub(super) fn ask_to_continue(&mut self, view: &View, replies: u64) {
        let usage =
            serde_json::json!({ "total": view.usage, "sinceApproval": view.usage_since_approval });
        let (id, name) = (format!("limit_{replies}"), "eve__continue".into());
        self.request_to_continue = Some(ToolCall { id, name, arguments: usage.to_string() });
    }

    pub(super) fn note_reply(
        &mut self,
        reply: &Message,
        truncated: bool,
        deferred_tools: &[ToolSpec],
        values: StateValues,
    ) {
        self.has_reply = true;
        self.steps += 1;
        self.values_at_reply = values;
        let proposed = |call: &ToolCall| {
            let inner = search::inner_call(call, deferred_tools);
            let is_deferred = inner.is_some();
            let call = inner.unwrap_or_else(|| call.clone());
            OpenToolCall {
                call,
                status: ToolCallStatus::Proposed,
                approver: None,
                is_first_approved: false,
                is_deferred,
            }
        };
        self.calls = reply.tool_calls().map(proposed).collect();
        (self.is_truncated, self.is_answered_by_tools) = (truncated, false);
    }

    /// One result message for each call, once all the calls have finished.
    pub(super) fn take_results(&mut self, rules: EveRules) -> Vec<Message> {
        let result = |OpenToolCall { call, status, .. }: &OpenToolCall| match status {
            ToolCallStatus::Finished(output) => {
                let mut output = output.clone();
                output.full_output = None;
                let parts = vec![Part::ToolResult { call: call.id.clone(), output }];
                Some(Message { origin: Origin::Tool { name: call.name.clone() }, parts })
            }
            _ => None,
        };
        if !self.calls.iter().all(|open| matches!(open.status, ToolCallStatus::Finished(_))) {
            return Vec::new();
        }
        let ends_turn = |open: &OpenToolCall| matches!(&open.status, ToolCallStatus::Finished(output) if output.ends_turn && !output.is_error);
        self.is_answered_by_tools = match rules.has(EveRule::AnyCallEndsTurn) {
            true => self.calls.iter().any(ends_turn),
            false => self.calls.iter().all(ends_turn),
        };
        std::mem::take(&mut self.calls).iter().filter_map(result).collect()
    }
}
