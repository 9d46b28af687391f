//! A tool result that has left history, found again in the journal.

use std::sync::Arc;

use eve_instr_model::journal::{Entry, ToolProgress};

/// Finds the latest result of one call. A clear forgets the result, and a summary does not.
pub(crate) struct StoredResult {
    pub(crate) call: String,
    pub(crate) text: Option<Arc<str>>,
}

impl StoredResult {
    pub(crate) fn of(call: &str) -> Self {
        Self { call: call.into(), text: None }
    }

    pub(crate) fn apply(&mut self, entry: &Entry) {
        if let Entry::Tool { call, progress: ToolProgress::Finished(output) } = entry
            && *call == self.call
        {
            self.text = Some(output.text.clone());
        } else if matches!(entry, Entry::Cleared { .. }) {
            self.text = None;
        }
    }
}
