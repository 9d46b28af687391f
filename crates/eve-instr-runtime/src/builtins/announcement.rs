//! The text of announcements: each is a whole snapshot of one subject.

use std::{fmt::Write, sync::Arc};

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
    // The order in which a program happens to report them is not a change.
    items.sort_unstable();
    let mut text = String::from(heading);
    for (name, description) in items {
        // Indenting keeps a description of several lines from reading as more items.
        let _ =
            write!(text, "\n- {}", format!("{name}: {}", description.trim()).replace('\n', "\n  "));
    }
    Some(text.into())
}

/// What is said of a subject that was announced, and now has nothing in it.
pub(crate) fn empty(subject: Subject) -> &'static str {
    match subject {
        Subject::Skills => "No skills are available now.",
        Subject::Deferred => "There is nothing more to search for now.",
        Subject::ParkedAgents => "No agents are parked now.",
    }
}
