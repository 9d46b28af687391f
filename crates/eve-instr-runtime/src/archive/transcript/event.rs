//! The events of a transcript, and the entries that they come from.

use std::sync::Arc;

use eve_instr_model::{
    Caller, Digest, Message, Origin, SessionId, ToolCall, ToolOutput, Usage,
    journal::{Ending, Entry, ToolProgress, TurnStart},
};
use serde::{Deserialize, Serialize};

use crate::{
    rules::window::HistoryCut,
    rules::{folds::bookkeeping, window::summary_as_written},
};

/// One thing that happened in a session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TranscriptEvent {
    /// The session began to use the deployment with this digest.
    Deployed(Digest),
    /// The session started.
    Started {
        /// The session that this session replaced.
        predecessor: Option<SessionId>,
        /// The imported history that the session started from.
        imported: Vec<Message>,
    },
    /// A turn began, with its input, caller, channel and files.
    Input(Arc<TurnStart>),
    /// The model answered, or a person did in its place.
    Reply {
        /// The text, which may be empty.
        text: String,
        /// The reply's tool calls.
        tool_calls: Vec<ToolCall>,
        /// The principal id of the person who replied, unless the model did.
        person: Option<String>,
        /// The token usage that the provider reported.
        usage: Option<Usage>,
        /// Whether the reply stopped at a limit on its length.
        truncated: bool,
    },
    /// A model call failed, for this reason.
    CallFailed(String),
    /// A tool call began to wait for approval.
    ApprovalAsked {
        /// The call's id.
        call: String,
    },
    /// Someone approved or denied a tool call.
    Decision {
        /// The call's id.
        call: String,
        /// Whether the call was approved.
        approved: bool,
        /// Who decided.
        by: Caller,
        /// Their reason for a denial, if they gave one.
        note: String,
    },
    /// A tool call got its result.
    ToolResult {
        /// The call's id.
        call: String,
        /// The result.
        output: ToolOutput,
    },
    /// The session reached the agent's usage limit, and parked for approval.
    LimitReached,
    /// This person allowed the session to continue past its usage limit.
    LimitLifted(Caller),
    /// The turn ended.
    TurnEnded(Ending),
    /// The failed turn was resumed.
    Resumed,
    /// A summary took the place of the oldest messages that the model sees.
    Compacted {
        /// How many messages were replaced.
        messages: usize,
        /// The summary, as the model wrote it.
        summary: String,
    },
    /// The model's history was emptied.
    Cleared,
}

/// Converts `entry` to an event. Returns `None` for an entry that only shapes prompts (see `explain`).
pub(super) fn event_of(entry: &Entry) -> Option<TranscriptEvent> {
    use TranscriptEvent as Event;
    Some(match entry {
        Entry::Deployed(deployment) => Event::Deployed(*deployment),
        Entry::SessionStarted { predecessor, imported, .. } => {
            Event::Started { predecessor: predecessor.clone(), imported: imported.clone() }
        }
        Entry::TurnStarted(start) => Event::Input(start.clone()),
        Entry::TurnReopened => Event::Resumed,
        Entry::TurnEnded(ending) => Event::TurnEnded(*ending),
        Entry::Replied { message, usage, truncated } => Event::Reply {
            text: message.text().into(),
            tool_calls: message.tool_calls().cloned().collect(),
            person: match &message.origin {
                Origin::Person { principal_id } => Some(principal_id.clone()),
                _ => None,
            },
            usage: *usage,
            truncated: *truncated,
        },
        Entry::CallFailed(reason) => Event::CallFailed(reason.clone()),
        Entry::Tool { call, progress } => {
            let call = call.clone();
            match progress {
                ToolProgress::Asked { .. } => Event::ApprovalAsked { call },
                ToolProgress::Decided { approved, by, note } => Event::Decision {
                    call,
                    approved: *approved,
                    by: by.clone(),
                    note: note.clone(),
                },
                ToolProgress::Finished(output) => {
                    Event::ToolResult { call, output: output.clone() }
                }
                ToolProgress::Started | ToolProgress::Delegated => return None,
            }
        }
        Entry::LimitReached => Event::LimitReached,
        Entry::LimitLifted(by) => Event::LimitLifted(by.clone()),
        Entry::Compacted { replaced, summary, kept, .. } => Event::Compacted {
            messages: HistoryCut { replaced: *replaced, kept: kept.clone() }.summarized(),
            summary: summary_as_written(&summary.text()).into(),
        },
        Entry::Cleared { .. } => Event::Cleared,
        Entry::Context(_)
        | Entry::Call { .. }
        | Entry::Summarized(_)
        | Entry::Wasted(_)
        | Entry::Shortened(_)
        | Entry::Captured
        | Entry::Recorded(_)
        | Entry::Restored
        | bookkeeping!() => return None,
    })
}
