//! Lets a resolver read its own session and those that it replaced, and no others.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use eve_instr_model::{
    BoxError, MessageRole, SessionEvent, SessionId, Utterance, host::SessionReader, journal::Entry,
};
use eve_instr_store::{HistoryStore, SessionKey};

use super::Reader;
use crate::Error;

pub(super) struct Lineage {
    pub(super) store: Arc<dyn HistoryStore>,
    pub(super) current: SessionKey,
    /// Known here because the start of the current session may not be committed yet.
    pub(super) predecessor: Option<SessionId>,
}

#[async_trait]
impl SessionReader for Lineage {
    async fn events(&self, wanted: &SessionId) -> Result<Vec<SessionEvent>, BoxError> {
        if *wanted == self.current.session {
            return Ok(self.read(wanted).await?);
        }
        let mut visited = HashSet::new();
        let mut next = self.predecessor.clone();
        while let Some(session) = next.filter(|session| visited.insert(session.clone())) {
            let events = self.read(&session).await?;
            if session == *wanted {
                return Ok(events);
            }
            next = match events.into_iter().next() {
                Some(SessionEvent::Started { predecessor }) => predecessor,
                _ => None,
            };
        }
        Err(format!("session `{wanted}` is neither this session nor one that it replaced").into())
    }
}

impl Lineage {
    async fn read(&self, session: &SessionId) -> Result<Vec<SessionEvent>, Error> {
        let key = SessionKey { tenant: self.current.tenant.clone(), session: session.clone() };
        let mut reader = Reader::new(&*self.store, &key, 1);
        let said = |role, text| SessionEvent::Said(Utterance { role, text });
        let mut events = Vec::new();
        let mut input_is_pending = false;
        while let Some((_, entries)) = reader.next().await? {
            for entry in entries {
                match entry {
                    Entry::SessionStarted { predecessor, imported, .. } => {
                        events.push(SessionEvent::Started { predecessor });
                        events
                            .extend(imported.iter().map(|old| said(old.role(), old.text().into())));
                    }
                    Entry::TurnStarted(start) => {
                        events.push(said(MessageRole::User, start.input.clone()));
                        input_is_pending = true;
                    }
                    Entry::Replied { message, .. } => {
                        input_is_pending = false;
                        // Text beside a tool call is narration, not a reply.
                        if message.tool_calls().next().is_none() && !message.text().is_empty() {
                            events.push(said(MessageRole::Assistant, message.text().into()));
                        }
                    }
                    Entry::TurnEnded(_) if std::mem::take(&mut input_is_pending) => {
                        events.pop();
                    }
                    Entry::Cleared { .. } => events.push(SessionEvent::Cleared),
                    _ => {}
                }
            }
        }
        Ok(events)
    }
}
