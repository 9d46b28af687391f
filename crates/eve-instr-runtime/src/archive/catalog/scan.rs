//! Reading a listed session's journal, for what the catalog cannot tell.

use std::ops::ControlFlow;

use eve_instr_model::{
    Origin, Subject,
    journal::{self, Entry, SystemEdit, ToolProgress},
};
use eve_instr_store::{Catalog, Filing, Listed, StoreError};

use super::Filer;
use crate::{
    archive::transcript::event_of,
    journal::{place_of, retrying},
    rules::State,
};

const PAGE: u64 = 512;
/// The name under which journals have the calls that load a skill.
const SKILL_TOOL: &str = "eve__skill";

/// The filing of a session that has none, and whether all of its journal went into that.
pub(super) async fn filing_of(
    catalog: &dyn Catalog,
    listed: &Listed,
) -> Result<(Filing, bool), StoreError> {
    let (mut filer, mut state) = (Filer::default(), State::default());
    let commits_read = visit(catalog, listed, |entry| {
        filer.note(entry);
        state.apply(entry);
        ControlFlow::Continue(())
    });
    let is_whole = commits_read.await? == ControlFlow::Continue(listed.revision.number);
    Ok((filer.finish(&state), is_whole))
}

/// Whether anything that was said in the session holds `text`, which is in lower case.
pub(super) async fn has_text(
    catalog: &dyn Catalog,
    listed: &Listed,
    text: &str,
) -> Result<bool, StoreError> {
    let found = visit(catalog, listed, |entry| match event_of(entry) {
        Some(event) if event.said().iter().any(|said| said.to_lowercase().contains(text)) => {
            ControlFlow::Break(())
        }
        _ => ControlFlow::Continue(()),
    });
    Ok(found.await?.is_break())
}

/// Whether an instruction, a skill or a memory gave the session `text`, which is in lower case.
pub(super) async fn was_told(
    catalog: &dyn Catalog,
    listed: &Listed,
    text: &str,
) -> Result<bool, StoreError> {
    let has_text = |told: &str| told.to_lowercase().contains(text);
    let mut skill_calls = Vec::new();
    let found = visit(catalog, listed, |entry| {
        let is_found = match entry {
            Entry::System(edits) => edits
                .iter()
                .any(|edit| matches!(edit, SystemEdit::Add(part) if has_text(&part.text))),
            Entry::Context(message) => {
                message.origin != Origin::Announcement(Subject::ParkedAgents)
                    && has_text(&message.text())
            }
            Entry::Recalled { changed, .. } => {
                changed.iter().any(|record| has_text(&record.content))
            }
            Entry::Replied { message, .. } => {
                let loads = message.tool_calls().filter(|call| call.name == SKILL_TOOL);
                skill_calls = loads.map(|call| call.id.clone()).collect();
                false
            }
            Entry::Tool { call, progress: ToolProgress::Finished(output) } => {
                skill_calls.contains(call)
                    && !output.is_error
                    && has_text(output.whole.as_ref().unwrap_or(&output.text))
            }
            _ => false,
        };
        if is_found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    Ok(found.await?.is_break())
}

/// Shows `visitor` each entry until it breaks off, or else counts the commits. One that cannot be read
/// is passed over, since a damaged session must still be found, above all to be erased.
async fn visit(
    catalog: &dyn Catalog,
    listed: &Listed,
    mut visitor: impl FnMut(&Entry) -> ControlFlow<()>,
) -> Result<ControlFlow<(), u64>, StoreError> {
    let (end, mut commits) = (listed.revision.number.saturating_add(1), 0);
    for first in (1..end).step_by(PAGE as usize) {
        let numbers = first..end.min(first + PAGE);
        let records = retrying(|| catalog.read_listed(listed, numbers.clone())).await?;
        if records.is_empty() {
            break;
        }
        for record in records {
            let Ok(decoded) = journal::decode(&record.entries, place_of(record.revision)) else {
                continue;
            };
            if decoded.entries.iter().try_for_each(&mut visitor).is_break() {
                return Ok(ControlFlow::Break(()));
            }
            commits += 1;
        }
    }
    Ok(ControlFlow::Continue(commits))
}
