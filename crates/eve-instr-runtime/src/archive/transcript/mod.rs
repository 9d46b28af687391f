//! A session's transcript: every event, including those that the model no longer sees.

mod event;
mod follow;

use std::collections::BTreeMap;

use eve_instr_model::{JsonText, Timestamp, host::StateValues, journal::Entry};
use eve_instr_store::{CommitKey, Revision};
use serde::{Deserialize, Serialize};

pub use self::event::TranscriptEvent;
use self::event::event_of;
use crate::{
    Error, Session,
    rules::{folds::ImpliedFact, values},
};

/// A transcript event, with its turn, time and position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TranscriptItem {
    /// How many turns had begun, so 0 before the first input.
    pub turn: u64,
    /// When the event was stored. Format 1 stored only the times of model calls, so its events take the time
    /// of the call that they led up to, or else of the previous call.
    pub at: Option<Timestamp>,
    /// What happened.
    pub event: TranscriptEvent,
    /// With a tool's result, the values of the session's state that the tool changed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub state: BTreeMap<String, JsonText>,
    /// The position just after this event, from which reading can continue.
    #[serde(skip)]
    pub cursor: TranscriptCursor,
}

/// A part of a transcript, oldest first.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct TranscriptPage {
    /// The transcript's events on this page, in order.
    pub items: Vec<TranscriptItem>,
    /// Where the next page starts, if there is more now.
    pub next: Option<TranscriptCursor>,
}

/// A position in one session's transcript. The default is the start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TranscriptCursor {
    /// How many commits precede the one being read. `entries` counts those read from that commit.
    commits: u64,
    entries: usize,
    turn: u64,
    last_call: Option<Timestamp>,
    /// The key of the commit being read. `None` at the start, and in a cursor from an earlier release.
    key: Option<CommitKey>,
}

impl Session {
    /// Returns up to `limit` events (minimum 1) from `cursor` on. Clears and compactions remove no events.
    ///
    /// A page ends before any damage, and the page that starts there is [`Error::Damaged`]. A cursor
    /// of a deleted session gives [`Error::NotFound`], even if another session now has its id.
    pub async fn transcript(
        &self,
        cursor: TranscriptCursor,
        limit: usize,
    ) -> Result<TranscriptPage, Error> {
        self.page(cursor, limit, true).await
    }

    /// Reads one page. Commits before `cursor` are read only `with_state`, when a state edit needs them.
    async fn page(
        &self,
        mut cursor: TranscriptCursor,
        limit: usize,
        with_state: bool,
    ) -> Result<TranscriptPage, Error> {
        let first = cursor.commits.saturating_add(1);
        let mut reader = self.journal().read_from(&self.key, first).await?;
        let (mut items, mut known) = (Vec::new(), StateValues::default());
        let mut lacks_earlier_state = with_state && first > 1;
        let mut expected = cursor.key;
        loop {
            let commit = match reader.next().await {
                Err(Error::Damaged { .. }) if !items.is_empty() => {
                    return Ok(TranscriptPage { items, next: Some(cursor) });
                }
                commit => commit?,
            };
            let key = commit.as_ref().map(|commit| commit.revision.key);
            if expected.take().is_some_and(|expected| key != Some(expected)) {
                return Err(Error::NotFound(self.id().clone()));
            }
            let Some(mut commit) = commit else { return Ok(TranscriptPage { items, next: None }) };
            if commit.revision.number > first {
                (cursor.commits, cursor.entries) = (cursor.commits + 1, 0);
            }
            cursor.key = key;
            if lacks_earlier_state
                && commit.entries.iter().any(|it| matches!(it, Entry::StateEdited(_)))
            {
                (known, lacks_earlier_state) = (self.values_before(commit.revision).await?, false);
            }
            // Expand stored edits, so that items always carry complete state values.
            for entry in commit.entries.iter_mut().filter(|_| with_state) {
                if let Some(changed) = values::apply(&mut known, entry) {
                    *entry = Entry::StateChanged(changed);
                }
            }
            for ((entry, implied), at) in
                commit.annotated().zip(commit.times()).skip(cursor.entries)
            {
                if let Some(event) = event_of(entry) {
                    if items.len() >= limit.max(1) {
                        return Ok(TranscriptPage { items, next: Some(cursor) });
                    }
                    cursor.turn += u64::from(matches!(event, TranscriptEvent::Input(_)));
                    let state = match (&event, implied) {
                        (TranscriptEvent::ToolResult { .. }, ImpliedFact::ToolState(set)) => {
                            set.clone()
                        }
                        _ => BTreeMap::new(),
                    };
                    items.push(TranscriptItem {
                        state,
                        turn: cursor.turn,
                        at: at.or(cursor.last_call),
                        event,
                        cursor: TranscriptCursor { entries: cursor.entries + 1, ..cursor },
                    });
                } else if let Entry::Call { at, .. } = entry {
                    cursor.last_call = Some(*at);
                }
                cursor.entries += 1;
            }
        }
    }

    async fn values_before(&self, revision: Revision) -> Result<StateValues, Error> {
        let (mut reader, mut known) =
            (self.journal().read(&self.key, 1, revision), StateValues::default());
        while let Some(commit) = reader.next().await?.filter(|commit| commit.revision != revision) {
            for entry in &commit.entries {
                values::apply(&mut known, entry);
            }
        }
        Ok(known)
    }

    /// Gives `visit` each event of the transcript in order, without holding them all at once.
    pub async fn visit_transcript(
        &self,
        mut visit: impl FnMut(TranscriptItem),
    ) -> Result<(), Error> {
        let mut next = Some(TranscriptCursor::default());
        while let Some(cursor) = next {
            let page = self.transcript(cursor, 1024).await?;
            page.items.into_iter().for_each(&mut visit);
            next = page.next;
        }
        Ok(())
    }
}
