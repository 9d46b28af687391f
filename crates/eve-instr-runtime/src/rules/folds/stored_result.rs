//! A tool result that history lacks or has left unread, found again in the journal.

use std::{ops::ControlFlow, sync::Arc};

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

    /// Takes entries newest first, and breaks off when no older entry matters.
    pub(crate) fn look_at(&mut self, entry: &Entry) -> ControlFlow<()> {
        match entry {
            Entry::Tool { call, progress: ToolProgress::Finished(output) }
                if *call == self.call =>
            {
                self.text = Some(output.text.clone());
                ControlFlow::Break(())
            }
            Entry::Cleared { .. } => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        }
    }
}
