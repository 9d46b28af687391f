//! Collects a session's replies, with each tool call's approval and result, from the transcript.

use std::collections::BTreeMap;

use eve_instr_model::{Caller, JsonText, ToolCall, ToolOutput};
use eve_instr_runtime::TranscriptEvent;

pub(crate) struct TranscriptReply {
    pub(crate) text: String,
    pub(crate) calls: Vec<TranscriptCall>,
}

pub(crate) struct TranscriptCall {
    pub(crate) call: ToolCall,
    needs_approval: bool,
    /// Whether the call was approved, by whom, and that person's reason, which may be empty.
    pub(crate) decision: Option<(bool, Caller, String)>,
    pub(crate) output: Option<ToolOutput>,
    pub(crate) state: BTreeMap<String, JsonText>,
}

impl TranscriptCall {
    /// Whether approval was asked for, and nobody answered. The turn may have been ended since.
    pub(crate) fn was_left_waiting(&self) -> bool {
        self.needs_approval && self.decision.is_none()
    }

    /// The principal id and the reason of the person who denied the call.
    pub(crate) fn denial(&self) -> Option<(&str, &str)> {
        let (approved, by, note) = self.decision.as_ref()?;
        (!*approved).then_some((by.principal_id.as_str(), note.as_str()))
    }
}

/// Records `event` if it is a reply, or concerns a tool call of the latest reply. `state` is the session
/// state that the tool call set.
pub(crate) fn note_reply(
    replies: &mut Vec<TranscriptReply>,
    event: TranscriptEvent,
    state: BTreeMap<String, JsonText>,
) {
    match event {
        TranscriptEvent::Reply { text, tool_calls, .. } => {
            let calls = tool_calls.into_iter().map(|call| TranscriptCall {
                call,
                needs_approval: false,
                decision: None,
                output: None,
                state: BTreeMap::new(),
            });
            replies.push(TranscriptReply { text, calls: calls.collect() });
        }
        TranscriptEvent::ApprovalAsked { call } => {
            amend(replies, &call, |call| call.needs_approval = true);
        }
        TranscriptEvent::Decision { call, approved, by, note } => {
            amend(replies, &call, |call| call.decision = Some((approved, by, note)));
        }
        TranscriptEvent::ToolResult { call, output } => {
            amend(replies, &call, |call| (call.output, call.state) = (Some(output), state));
        }
        _ => {}
    }
}

fn amend(replies: &mut [TranscriptReply], id: &str, change: impl FnOnce(&mut TranscriptCall)) {
    let calls = replies.last_mut().map(|reply| &mut reply.calls[..]).unwrap_or_default();
    if let Some(call) = calls.iter_mut().find(|call| call.call.id == id) {
        change(call);
    }
}
