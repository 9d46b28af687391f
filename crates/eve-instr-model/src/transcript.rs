//! The part of a session that a resolver may read: its conversation, and nothing private.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{MessageRole, SessionId, is_blank};

/// A public event of a session. Instructions, tool calls, tool results and memos are not public.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SessionEvent {
    /// The session started.
    Started {
        /// The session that this session replaced.
        predecessor: Option<SessionId>,
    },
    /// An input or a finished reply.
    Said(Utterance),
    /// The history was cleared.
    Cleared,
}

/// An input or a reply.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Utterance {
    /// [`MessageRole::User`] or [`MessageRole::Assistant`].
    pub role: MessageRole,
    /// What was said.
    pub text: Arc<str>,
}

/// The latest `max_messages` inputs and replies since the last clear, oldest first. Blank ones are left out.
pub fn transcript_of(events: &[SessionEvent], max_messages: usize) -> Vec<Utterance> {
    let since_clear = events.iter().rev().take_while(|event| **event != SessionEvent::Cleared);
    let said = since_clear.filter_map(|event| match event {
        SessionEvent::Said(utterance) if !is_blank(&utterance.text) => Some(utterance.clone()),
        _ => None,
    });
    let mut transcript: Vec<_> = said.take(max_messages).collect();
    transcript.reverse();
    transcript
}
