//! Reading a listed session's journal, for what the catalog cannot tell.

use std::ops::ControlFlow;

use eve_instr_model::journal::{self, Entry};
use eve_instr_store::{Catalog, Filing, Listed, StoreError};

use super::Filer;
use crate::{
    archive::transcript::event_of,
    journal::{place_of, retrying},
    rules::State,
};

const PAGE: u64 = 512;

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
