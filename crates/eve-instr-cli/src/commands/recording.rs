//! `import` of a recording from eve.

use std::io::BufRead;

use anyhow::{Result, ensure};
use eve_instr_review::{Recording, SavedSizes};

use crate::{
    project::{Project, StoreOpenMode},
    ui::{say, text},
};

const NAMED_LINES: usize = 5;

pub(super) async fn import(
    project: &Project,
    input: impl BufRead,
    saves_sizes: bool,
) -> Result<()> {
    // `--save-sizes` needs the agent's files, or the agent's own tools would be counted as added by eve.
    let mut main = match project.load_recorded(None) {
        Ok(build) => Some(build),
        Err(error) if saves_sizes => return Err(error),
        Err(error) => {
            say!(Warning, "no text gets its file as its source: {error:#}");
            None
        }
    };
    let build = |subagent: Option<&str>| match subagent {
        None => main.take(),
        name => project.load_recorded(name).ok(),
    };
    let Recording { sessions, sizes, skipped_lines, unmatched, .. } =
        Recording::read(input, build)?;
    let tenant = project.stored(StoreOpenMode::Create).await?.tenant;
    let report = tenant.import_recorded(&sessions).await?;

    let imported = match report.sessions.is_empty() {
        true => "The recording has nothing new.".into(),
        false => format!(
            "Imported {} of {}.",
            text::counted(report.calls, "call"),
            text::some_sessions(&report.sessions)
        ),
    };
    say!(Note, "{imported}");
    if !(unmatched.is_empty() || report.sessions.is_empty()) {
        let files = Vec::from_iter(unmatched).join(", ");
        say!(
            Warning,
            "some sessions lack the present text of {files}, so theirs is labelled `unknown`"
        );
        say!(
            Hint,
            "to label it, delete those sessions, and import with the files as they were deployed"
        );
    }
    if !skipped_lines.is_empty() {
        let numbers = text::first_few(&skipped_lines, NAMED_LINES);
        let lines = text::counted(skipped_lines.len(), "line");
        let why = "cut short, changed, or building on a line that is missing";
        say!(Warning, "left out {lines} ({numbers}): {why}");
    }
    if report.late_calls > 0 {
        let calls = text::counted(report.late_calls, "call");
        say!(Warning, "left out {calls} older than what is stored of the same session");
        say!(Hint, "delete those sessions, and import the oldest recording first");
    }
    if saves_sizes {
        ensure!(sizes != SavedSizes::default(), "the recording has no call to take sizes from");
        sizes.save(project.loader.root()?)?;
        say!(Note, "Saved the sizes of what eve adds in {}.", SavedSizes::FILE);
    }
    Ok(())
}
