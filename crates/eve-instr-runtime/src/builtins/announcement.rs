//! The text of announcements: each is a whole snapshot of one subject.

use std::{fmt::Write, sync::Arc};

use eve_instr_model::Subject;

/// The snapshot of `subject`, given as names with descriptions. It is `None` if there are none,
/// and for what is deferred, which is never named.
pub(crate) fn snapshot<'a>(
    subject: Subject,
    items: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Option<Arc<str>> {
    let heading = match subject {
        Subject::Skills => {
            "These skills are available now. When one fits the task, load it with eve__skill first."
        }
        Subject::Deferred => return None,
        Subject::ParkedAgents => "These agents are parked now.",
    };
    list(heading, items)
}

/// Names with descriptions under `heading`, or `None` if there are none.
pub(super) fn list<'a>(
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
