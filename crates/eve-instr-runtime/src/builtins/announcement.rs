//! The text of announcements: each is a whole snapshot of one subject.

use std::sync::Arc;

use eve_instr_model::Subject;

pub(super) const SKILLS: &str =
    "These skills are available now. When one fits the task, load it with eve__skill first.";
pub(crate) const PARKED_AGENTS: &str = "These agents are parked now.";

/// Names with descriptions under `heading`, or `None` if there are none.
pub(crate) fn list<'a>(
    heading: &str,
    items: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Option<Arc<str>> {
    let mut items: Vec<_> = items.into_iter().collect();
    if items.is_empty() {
        return None;
    }
    // Sorted, so that the same items in another order do not count as a change.
    items.sort_unstable();
    let entries = items.into_iter().map(|(name, description)| entry(name, description));
    Some(entries.fold(String::from(heading), |text, entry| text + "\n- " + &entry).into())
}

/// One item of a [`list`]. Indenting keeps a description of several lines from reading as more items.
fn entry(name: &str, description: &str) -> String {
    format!("{name}: {}", description.trim()).replace('\n', "\n  ")
}

/// The announcement for a subject that was announced earlier and is now empty.
pub(crate) fn empty(subject: Subject) -> &'static str {
    match subject {
        Subject::Skills => "No skills are available now.",
        Subject::Deferred => "There is nothing more to search for now.",
        Subject::ParkedAgents => "No agents are parked now.",
    }
}
