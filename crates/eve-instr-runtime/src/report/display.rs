//! Diffs in sentences, for the command line and for the log of a CI job.

use std::fmt;

use eve_instr_model::{counted, escape_for_terminal};

use crate::{Change, Diff, Impact, Prefix, SessionGroup, text_diff};

const SURVIVES: &str = "The cached prefix survives.";

/// Shows a title, and the lines that differ with a few around them.
impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = format!("[{}] {}: {}", self.kind, self.source, self.verb());
        let (remark, texts) = self.for_display();
        text.extend(remark.map(|remark| format!(" {remark}")));
        let [before, after] = texts.map(|it| it.as_deref().unwrap_or_default());
        text.extend(text_diff(before, after).iter().map(|line| format!("\n  {line}")));
        formatter.write_str(&escape_for_terminal(&text))
    }
}

/// Says whether the prefix survives, or else where and why it first breaks.
impl fmt::Display for Prefix {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(first) = self.breaks.first() else { return formatter.write_str(SURVIVES) };
        formatter.write_str(&broken(&at_token(self.kept), &first.cause))
    }
}

impl Diff {
    /// A sentence for each effect, apart from the changes and the prefix.
    pub fn effects(&self) -> Vec<String> {
        let nowhere = |_: &[()]| String::new();
        let mut lines = Impact::of(&[((), self.clone())]).effects_beside_cache(nowhere, nowhere);
        if self.files_unknown {
            lines.push(
                "A manifest has no list of its source files, so an edit to a file that is not loaded, such as a \
                hook, would be missed. `build --out` writes that list."
                    .into(),
            );
        }
        lines
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::from_iter(self.changes.iter().map(Change::to_string));
        lines.extend(self.broken_prefix().map(Prefix::to_string));
        lines.extend(self.effects());
        write_lines(formatter, &lines)
    }
}

impl<Name> Impact<Name> {
    /// A sentence for each effect other than the changes, with cache effects last. `place` formats the
    /// sessions that an effect applies to, such as ` in 2 of 5 sessions`. `named` replaces `place` for
    /// refused calls, and should identify the sessions so that the reader can find them.
    pub fn effects(
        &self,
        place: impl Fn(&[Name]) -> String,
        named: impl Fn(&[Name]) -> String,
    ) -> Vec<String> {
        let mut lines = self.effects_beside_cache(&place, named);
        let afresh = counted(self.tokens_afresh, "token");
        match &self.broken_by[..] {
            [] => lines.push(SURVIVES.into()),
            [cause] if self.sessions.len() == 1 => {
                lines.push(broken(&at_token(self.tokens_kept), &cause.what));
                lines.push(format!("The next call reads about {afresh} afresh."));
            }
            causes => {
                lines.extend(causes.iter().map(|it| broken(&place(&it.sessions), &it.what)));
                lines.push(format!("Together, their next calls read about {afresh} afresh."));
            }
        }
        lines
    }

    fn effects_beside_cache(
        &self,
        place: impl Fn(&[Name]) -> String,
        named: impl Fn(&[Name]) -> String,
    ) -> Vec<String> {
        let mut lines = Vec::new();
        if !self.dropped_memos.is_empty() {
            lines.push("Saved memos are dropped, as by any new deployment.".into());
        } else if !self.redeployed.is_empty() && self.changes.is_empty() {
            let place = place(&self.redeployed);
            lines.push(format!("The deployment is a new one{place}, as after an upgrade of eve-instr or an edit that no prompt shows."));
        }
        for SessionGroup { what, sessions } in &self.kept_from_start {
            lines.push(format!("What {what} gave at the start stays{}.", place(sessions)));
        }
        for SessionGroup { what, sessions } in &self.refused_tools {
            lines.push(format!("A parked call of {what} would be refused{}.", named(sessions)));
        }
        lines
    }
}

impl<Name> fmt::Display for Impact<Name> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.sessions.len();
        let among =
            |it: &SessionGroup<_, _>| format!("In {} of {total}: {}", it.sessions.len(), it.what);
        let mut lines = Vec::from_iter(self.changes.iter().map(among));
        let place = |sessions: &[Name]| format!(" in {} of {total}", sessions.len());
        lines.extend(self.effects(place, place));
        write_lines(formatter, &lines)
    }
}

fn at_token(kept: u64) -> String {
    if kept == 0 { " at its start".into() } else { format!(" at token ~{kept}") }
}

fn broken(place: &str, cause: &impl fmt::Display) -> String {
    format!("The cached prefix breaks{place}: {cause}.")
}

fn write_lines(formatter: &mut fmt::Formatter<'_>, lines: &[String]) -> fmt::Result {
    match lines {
        [] => formatter.write_str("No change is seen."),
        lines => formatter.write_str(&escape_for_terminal(&lines.join("\n"))),
    }
}
