//! Entries that are decided and not yet committed.

use std::{borrow::Cow, collections::BTreeMap};

use eve_instr_model::{
    describe_error,
    host::{Secrets, TurnStateValues},
    journal::{Ending, Entry, ToolProgress},
    without_urls,
};
use serde::{Serialize, de::DeserializeOwned};

use super::{State, ToolCallStatus, review, unread::FoundResults, values};

const OUTCOME_UNKNOWN: &str = "This call was interrupted, and its outcome is unknown. \
    It may have taken effect, so check before you repeat it.";
const NEVER_RAN: &str = "This call did not run, because its turn ended first.";

/// Staged entries, with the state that they lead to.
#[derive(Clone, Default)]
pub(crate) struct Draft {
    state: State,
    entries: Vec<Entry>,
    /// The secrets that are redacted from every staged entry.
    pub(crate) secrets: Secrets,
}

impl Draft {
    pub(crate) fn new(state: State) -> Self {
        Self { state, ..Self::default() }
    }

    pub(crate) fn state(&self) -> &State {
        &self.state
    }

    pub(crate) fn stage(&mut self, entry: Entry) {
        // Secrets are redacted before a value is split into edits, since a split could divide a secret.
        let entry = match entry {
            Entry::StateEdited(_) => entry,
            entry => values::shortest(self.secrets.redact(entry), &self.state.values),
        };
        self.state.apply(&entry);
        self.entries.push(entry);
    }

    /// `text` as it would be stored. Compare this with history, which never holds a secret.
    pub(super) fn as_stored<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.secrets.redact(Cow::Borrowed(text))
    }

    /// Whether `stored` is what storing `value` would give.
    pub(super) fn is_stored_as<T>(&self, value: &T, stored: &T) -> bool
    where
        T: Clone + PartialEq + Serialize + DeserializeOwned,
    {
        value == stored || self.secrets.redact(value.clone()) == *stored
    }

    /// Drops large results from memory. The journal still has them, so no entry is staged.
    pub(crate) fn leave_out_large_results(&mut self) {
        self.state.leave_out_large_results();
    }

    /// Undoes [`Self::leave_out_large_results`] for the results that were `found`.
    pub(crate) fn fill_in(&mut self, found: &FoundResults) {
        self.state.fill_in(found);
    }

    pub(crate) fn staged(&self) -> &[Entry] {
        &self.entries
    }

    /// Removes and returns the staged entries, for a commit.
    pub(crate) fn take(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.entries)
    }

    /// Stages `entries` again on top of `state`, which includes another writer's commits.
    pub(crate) fn rebase(&mut self, state: State, entries: Vec<Entry>) {
        self.state = state;
        entries.into_iter().for_each(|entry| self.stage(entry));
    }

    /// Reverts to `earlier`, a clone of this draft made since its last commit. Memos are kept, since their
    /// functions have already run.
    pub(crate) fn roll_back(&mut self, earlier: Self) {
        let undone = std::mem::replace(self, earlier).entries.into_iter().skip(self.entries.len());
        for memos in undone.filter(|entry| matches!(entry, Entry::Memos { .. })) {
            self.stage(memos);
        }
    }

    /// Stages each `live` value that differs from the saved value and whose name passes `wanted`.
    pub(crate) fn save_state(&mut self, live: &TurnStateValues, wanted: impl Fn(&str) -> bool) {
        let (live, saved) = (live.values(), &self.state.values);
        let changed = live.iter().filter(|(name, value)| {
            wanted(name) && !saved.get(*name).is_some_and(|saved| self.is_stored_as(*value, saved))
        });
        let changed: BTreeMap<_, _> =
            changed.map(|(name, value)| (name.clone(), value.clone())).collect();
        if !changed.is_empty() {
            self.stage(Entry::StateChanged(changed));
        }
    }

    /// Records that the latest ordinary or summary call failed.
    pub(super) fn fail_call(&mut self, error: &(dyn std::error::Error + 'static)) {
        self.stage(Entry::CallFailed(without_urls(&describe_error(error))));
    }

    pub(crate) fn advance_tool(&mut self, call: &str, progress: ToolProgress) {
        self.stage(Entry::Tool { call: call.into(), progress });
    }

    /// Gives an "outcome unknown" result to each call that started and never finished. The call is
    /// not run again.
    pub(crate) fn settle_interrupted_tools(&mut self) {
        self.fail_calls(|status| status.is_running().then_some(OUTCOME_UNKNOWN));
    }

    /// Ends the open turn, if there is one, leaving no tool call without a result.
    pub(crate) fn end_turn(&mut self, ending: Ending) {
        if self.state.open_turn().is_none() {
            return;
        }
        self.fail_calls(|status| match status {
            ToolCallStatus::Started | ToolCallStatus::Delegated => Some(OUTCOME_UNKNOWN),
            ToolCallStatus::Proposed | ToolCallStatus::Asked { .. } | ToolCallStatus::Approved => {
                Some(NEVER_RAN)
            }
            ToolCallStatus::Finished(_) => None,
        });
        self.stage(Entry::TurnEnded(ending));
    }

    fn fail_calls(&mut self, reason: impl Fn(&ToolCallStatus) -> Option<&'static str>) {
        let calls = self.state.open_turn().map(|turn| turn.calls.clone()).unwrap_or_default();
        for open in calls {
            if let Some(reason) = reason(&open.status) {
                self.advance_tool(&open.call.id, review::refusal(reason.into()));
            }
        }
    }
}
