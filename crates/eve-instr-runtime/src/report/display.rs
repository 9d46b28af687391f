//! Diffs as plain text, for the log of a CI job.

use std::fmt;

use eve_instr_model::escape_for_terminal;

use crate::{Change, Diff, Impact};

/// Shows the lines from the first that differs to the last that differs.
impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = format!("[{}] {}: {}", self.kind, self.source, self.verb());
        let [mut before, mut after] = [&self.before, &self.after]
            .map(|it| Vec::from_iter(it.iter().flat_map(|it| it.lines())));
        while !before.is_empty() && before.last() == after.last() {
            before.pop();
            after.pop();
        }
        let same = before.iter().zip(&after).take_while(|(old, new)| old == new).count();
        for (sign, lines) in [('-', before), ('+', after)] {
            text.extend(lines.iter().skip(same).map(|line| format!("\n  {sign} {line}")));
        }
        formatter.write_str(&escape_for_terminal(&text))
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::from_iter(self.changes.iter().map(Change::to_string));
        let first_break = self.prefix.iter().flat_map(|prefix| prefix.breaks.first());
        lines.extend(first_break.map(|first| broken_prefix(&first.cause)));
        lines.extend(self.refused_tools.iter().map(refused));
        lines.extend(self.kept_from_start.iter().map(kept));
        if self.changes_deployment {
            lines.push("The deployment is a new one, so saved memos are dropped.".into());
        }
        if self.files_unknown {
            lines.push("A build has no list of its files, so an edit may have been missed.".into());
        }
        write_lines(formatter, &lines)
    }
}

impl<Name> fmt::Display for Impact<Name> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.sessions.len();
        let among = |sessions: &[Name], text| format!("In {} of {total}: {text}", sessions.len());
        let mut lines =
            Vec::from_iter(self.changes.iter().map(|it| among(&it.sessions, it.what.to_string())));
        lines.extend(self.broken_by.iter().map(|it| among(&it.sessions, broken_prefix(&it.what))));
        lines.extend(self.refused_tools.iter().map(|it| among(&it.sessions, refused(&it.what))));
        lines.extend(self.kept_from_start.iter().map(|it| among(&it.sessions, kept(&it.what))));
        if !self.redeployed.is_empty() {
            lines.push(among(&self.redeployed, "The deployment is a new one.".into()));
        }
        write_lines(formatter, &lines)
    }
}

fn broken_prefix(cause: &impl fmt::Display) -> String {
    format!("The cached prefix breaks: {cause}.")
}

fn refused(tool: &String) -> String {
    format!("A parked call of {tool} would be refused.")
}

fn kept(source: &String) -> String {
    format!("What {source} gave at the start stays.")
}

fn write_lines(formatter: &mut fmt::Formatter<'_>, lines: &[String]) -> fmt::Result {
    match lines {
        [] => formatter.write_str("No change is seen."),
        lines => formatter.write_str(&escape_for_terminal(&lines.join("\n"))),
    }
}
