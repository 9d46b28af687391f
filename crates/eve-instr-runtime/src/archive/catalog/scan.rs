//! Reading a listed session's journal, for the query conditions that the index cannot answer.

use std::ops::ControlFlow;

use eve_instr_model::{
    Message, Origin, Subject,
    journal::{Entry, HistoryEdit, RecordedFact, SystemEdit, ToolProgress},
};
use eve_instr_store::{IndexUpdate, ListedSession, StoreError};

use crate::{
    builtins::skills::{SKILL_TOOL, holds_skill},
    journal::{IndexBuilder, Journal},
    rules::State,
};

/// The index entry of an unindexed session, and whether every commit could be read.
pub(super) async fn index_of(
    journal: &Journal,
    listed: &ListedSession,
) -> Result<(IndexUpdate, bool), StoreError> {
    let (mut index, mut state) = (IndexBuilder::default(), State::default());
    let commits_read = journal.scan(listed, |entry| {
        index.note(entry);
        state.apply(entry);
        false
    });
    let is_whole = commits_read.await? == ControlFlow::Continue(listed.revision.number);
    Ok((index.finish(&state), is_whole))
}

/// Whether an input, reply, tool call or result in the session contains `text`, which is in lower case.
pub(super) async fn has_text(
    journal: &Journal,
    listed: &ListedSession,
    text: &str,
) -> Result<bool, StoreError> {
    let has_text = |said: &str| said.to_lowercase().contains(text);
    let says = |message: &Message| {
        let mut calls = message.tool_calls().flat_map(|call| [&call.name, &call.arguments]);
        has_text(&message.text()) || calls.any(|it| has_text(it))
    };
    let found = journal.scan(listed, |entry| match entry {
        Entry::SessionStarted { imported, .. } => imported.iter().any(says),
        Entry::TurnStarted(start) => has_text(&start.input),
        Entry::Replied { message, .. } => says(message),
        Entry::Tool { progress: ToolProgress::Finished(output), .. } => {
            has_text(output.whole_text())
        }
        // A recording's summary may be all that is left of what was said before the recording began.
        Entry::Recorded(_) => recorded_messages(entry).any(|it| !it.is_context() && says(it)),
        _ => false,
    });
    Ok(found.await?.is_break())
}

/// Whether an instruction, a skill or a memory gave the session `text`, which is in lower case.
pub(super) async fn was_told(
    journal: &Journal,
    listed: &ListedSession,
    text: &str,
) -> Result<bool, StoreError> {
    let has_text = |told: &str| told.to_lowercase().contains(text);
    let tells = |message: &Message| {
        (message.is_context() || holds_skill(message))
            && message.origin != Origin::Announcement(Subject::ParkedAgents)
            && has_text(&message.text())
    };
    let mut skill_calls = Vec::new();
    let found = journal.scan(listed, |entry| match entry {
        Entry::System(edits) => {
            edits.iter().any(|edit| matches!(edit, SystemEdit::Add(part) if has_text(&part.text)))
        }
        Entry::Context(message) => tells(message),
        Entry::Recorded(_) => recorded_messages(entry).any(tells),
        Entry::Recalled { changed, .. } => changed.iter().any(|record| has_text(&record.content)),
        Entry::Replied { message, .. } => {
            let loads = message.tool_calls().filter(|call| call.name == SKILL_TOOL);
            skill_calls = loads.map(|call| call.id.clone()).collect();
            false
        }
        Entry::Tool { call, progress: ToolProgress::Finished(output) } => {
            skill_calls.contains(call) && !output.is_error && has_text(output.whole_text())
        }
        _ => false,
    });
    Ok(found.await?.is_break())
}

/// The messages that eve put in a recording's history, such as those from before the recording began.
fn recorded_messages(entry: &Entry) -> impl Iterator<Item = &Message> {
    let edits = match entry {
        Entry::Recorded(RecordedFact::History { rest, .. }) => &rest[..],
        _ => &[],
    };
    edits.iter().filter_map(|edit| if let HistoryEdit::Add(it) = edit { Some(it) } else { None })
}
