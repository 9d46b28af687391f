//! The part of a session that a resolver may read: inputs and finished replies.

use std::sync::Arc;

use eve_instr_model::{MessageRole, SessionEvent, Utterance, journal::Entry};

use super::bookkeeping;
use crate::rules::{Predecessor, turn_state::withdrawal};

#[derive(Default)]
pub(crate) struct Conversation {
    pub(crate) events: Vec<SessionEvent>,
    pub(crate) predecessor: Option<Predecessor>,
    /// The index of the input that has no reply yet.
    pending: Option<usize>,
}

impl Conversation {
    pub(crate) fn apply(&mut self, entry: &Entry) {
        if let Some(input) = withdrawal(&mut self.pending, entry, || self.events.len()) {
            self.events.remove(input);
        }
        match entry {
            Entry::SessionStarted { predecessor, imported, .. } => {
                self.predecessor = Predecessor::of(entry);
                self.events.push(SessionEvent::Started { predecessor: predecessor.clone() });
                for message in imported {
                    self.say(message.role(), message.text().into());
                }
            }
            Entry::TurnStarted(start) => self.say(MessageRole::User, start.input.clone()),
            Entry::Replied { message, .. } => {
                // Text beside a tool call is narration, not a reply.
                if message.tool_calls().next().is_none() && !message.text().is_empty() {
                    self.say(MessageRole::Assistant, message.text().into());
                }
            }
            Entry::Cleared { .. } => self.events.push(SessionEvent::Cleared),
            Entry::Deployed(_)
            | Entry::TurnEnded(_)
            | Entry::TurnReopened
            | Entry::Context(_)
            | Entry::Call { .. }
            | Entry::Summarized(_)
            | Entry::CallFailed(_)
            | Entry::Wasted(_)
            | Entry::LimitReached
            | Entry::LimitLifted(_)
            | Entry::Captured
            | Entry::Recorded(_)
            | Entry::Tool { .. }
            | Entry::Shortened(_)
            | Entry::Compacted { .. }
            | Entry::Restored
            | bookkeeping!() => {}
        }
    }

    fn say(&mut self, role: MessageRole, text: Arc<str>) {
        self.events.push(SessionEvent::Said(Utterance { role, text }));
    }
}
