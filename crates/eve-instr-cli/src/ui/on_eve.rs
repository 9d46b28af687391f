//! The notice that lists what eve itself would add to a prompt, which our reports do not show.

use std::io;

use eve_instr_loader::Build;

use crate::ui::{self, say};

/// The parts of an agent that can add tools or text on eve.
const PROMPT_PARTS: [&str; 5] = ["channels", "connections", "extensions", "hooks", "subagents"];

/// Returns the one-line notice, or `None` if the project does not depend on eve.
pub(crate) fn notice(build: &Build) -> Option<String> {
    let manifest = build.manifest();
    let project = Some(&manifest.project).filter(|project| project.depends_on_eve)?;
    let mut additions = vec!["its own system text".to_owned()];
    if !project.omits_default_tools {
        additions.push("its default tools".into());
    }
    if !manifest.left_out.is_empty() {
        additions.push("the files that were left out".into());
    }
    let has = |part: &&str| project.other_parts.iter().any(|other| other == part);
    let parts: Vec<_> = PROMPT_PARTS.into_iter().filter(has).collect();
    if !parts.is_empty() {
        additions.push(format!("what comes from {}", parts.join(", ")));
    }
    Some(format!("Not shown here: eve would add {}.", additions.join("; ")))
}

/// Ends a report with `notice`. If standard output holds data, the notice goes to standard error.
pub(crate) fn show(notice: Option<String>, output_is_data: bool) -> io::Result<()> {
    match notice {
        Some(notice) if output_is_data => say!(Note, "{notice}"),
        Some(notice) => ui::print(&format!("{notice}\n"))?,
        None => {}
    }
    Ok(())
}
