//! What each call of a scenario adds, as text that reads well in a pull request.
//!
//! A snapshot has no sizes, so that an edit changes only the lines with the edited text.

use std::{collections::HashMap, fmt};

use eve_instr_model::{Message, ModelProfile, ToolSpec, escape_for_terminal};
use eve_instr_runtime::{CallReport, Change, PastCall, Prompt, PromptPart};
use serde::Serialize;
use similar::{Algorithm, DiffTag};

use super::{play::PlayedStep, scenario::StepAction};

const OPENING: &str =
    "# What each call adds to the prompt. `eve-instr test --update` writes this file.";
/// Text is indented, so that it cannot pass for a heading.
const INDENT: &str = "    ";
/// Marks trailing whitespace, which an editor would otherwise remove.
const LINE_END: char = '¶';

/// The content of a `.snap` file.
#[derive(Default)]
pub(super) struct Snapshot(Vec<SnapshotSection>);

/// A heading in a snapshot, and the indented text under that heading.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct SnapshotSection {
    heading: String,
    text: String,
}

/// One part in which a run differs from its snapshot.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct SnapshotChange {
    /// The step and the call.
    pub place: String,
    /// The part's kind and source, such as `[system] instructions.md`.
    pub heading: String,
    /// The part's text in the snapshot, or `None` if the part is new.
    pub before: Option<String>,
    /// The part's text in this run, or `None` if the part is gone.
    pub after: Option<String>,
}

impl SnapshotChange {
    /// The parts of a caption for this change: its subject, its [verb](Change::verb), and its place, such as
    /// `in step 1, call 2`. The place is empty if the subject is itself a step or a call.
    pub fn caption(&self) -> (&str, &str, String) {
        let verb = Change::verb_between(&self.before, &self.after);
        let place = format!("in {}", self.place.replacen("Step", "step", 1));
        match (self.heading.strip_prefix("## "), self.heading.rsplit_once(": ")) {
            (Some(step), _) => (step, verb, String::new()),
            // A heading may end in a verb for what its call did to the prompt. If the section is new in the
            // snapshot, report that verb.
            (_, Some((title, own @ ("added" | "changed" | "removed")))) if self.after.is_some() => {
                (title, if self.before.is_none() { own } else { verb }, place)
            }
            _ => (&self.heading, verb, place),
        }
    }
}

impl Snapshot {
    pub(super) fn of(steps: &[PlayedStep]) -> Self {
        let mut snapshot = Self::default();
        let mut latest = HashMap::new();
        for step in steps {
            let mut place = format!("## Step {}", step.plan.number);
            if let Some(session) = &step.plan.step.session {
                place += &format!(", session {session}");
            }
            match step.plan.action {
                StepAction::Send(_) => {}
                StepAction::Clear => snapshot.add(format!("{place}: clear"), ""),
                StepAction::Compact(_) => snapshot.add(format!("{place}: compact"), ""),
                StepAction::Cancel => snapshot.add(format!("{place}: cancel"), ""),
                StepAction::Restart => snapshot.add(format!("{place}: restart"), ""),
            }
            // Summary calls are left out, since their number is an implementation detail.
            let calls = step.calls.iter().filter(|(call, _)| !call.is_summary);
            for (number, call) in (1..).zip(calls) {
                snapshot.add(format!("{place}, call {number}"), "");
                snapshot.add_call(step, latest.insert(&step.session, call), call);
            }
            if step.plan.step.parks {
                snapshot.add(format!("{place}: parked"), "");
            }
            if step.plan.step.fails {
                snapshot.add(format!("{place}: failed"), "");
            }
        }
        snapshot
    }

    /// Parses a `.snap` file. Ignores trailing whitespace and blank lines between sections, which editors
    /// alter.
    pub(super) fn parse(text: &str) -> Self {
        let mut sections: Vec<SnapshotSection> = Vec::new();
        for line in text.lines().map(str::trim_end).filter(|line| !line.starts_with("# ")) {
            let text = line.strip_prefix(INDENT).or(line.is_empty().then_some(""));
            match (text, sections.last_mut()) {
                (Some(text), Some(section)) => section.text.extend([text, "\n"]),
                (Some(""), None) => {}
                _ => sections.push(SnapshotSection { heading: line.into(), text: String::new() }),
            }
        }
        for section in &mut sections {
            section.text.truncate(section.text.trim_end().len());
        }
        Self(sections)
    }

    pub(super) fn has_a_step(&self) -> bool {
        self.0.iter().any(|section| section.heading.starts_with("## Step "))
    }

    /// The heading of the first part that has `text`.
    pub(super) fn heading_over(&self, text: &str) -> Option<&str> {
        Some(&self.0.iter().find(|section| section.text.contains(text))?.heading)
    }

    pub(super) fn changes_to(&self, new: &Self) -> Vec<SnapshotChange> {
        let mut changes = Vec::new();
        for operation in similar::capture_diff_slices(Algorithm::Patience, &self.0, &new.0) {
            let (tag, old_range, new_range) = operation.as_tag_tuple();
            if tag == DiffTag::Equal {
                continue;
            }
            let mut removed: Vec<_> = old_range.collect();
            for index in new_range {
                let SnapshotSection { heading, text } = new.0[index].clone();
                let same = removed.iter().position(|old| self.0[*old].heading == heading);
                let before = same.map(|same| self.0[removed.remove(same)].text.clone());
                let place = new.place_of(index);
                changes.push(SnapshotChange { place, heading, before, after: Some(text) });
            }
            for index in removed {
                let (SnapshotSection { heading, text }, place) =
                    (self.0[index].clone(), self.place_of(index));
                changes.push(SnapshotChange { place, heading, before: Some(text), after: None });
            }
        }
        changes
    }

    fn place_of(&self, index: usize) -> String {
        let place = self.0[..=index].iter().rev().find_map(|it| it.heading.strip_prefix("## "));
        place.unwrap_or("Start").into()
    }

    fn add_call(
        &mut self,
        step: &PlayedStep,
        previous: Option<&(CallReport, PastCall)>,
        (call, given): &(CallReport, PastCall),
    ) {
        if previous.map_or(ModelProfile::UNNAMED, |(previous, _)| &previous.model) != call.model {
            self.add(format!("[model] {}", call.model), "");
        }
        let nothing = Prompt::default();
        let earlier = previous.map_or(&nothing, |(_, given)| &given.prompt);
        for change in Change::between(earlier, &given.prompt) {
            let verb = if previous.is_some() { format!(": {}", change.verb()) } else { "".into() };
            let heading = format!("[{}] {}{verb}", change.kind, change.source);
            // Built-in tools are listed without their text, which an author cannot edit.
            let text = change.after.filter(|_| !ToolSpec::is_reserved(&change.source));
            self.add(heading, &text.unwrap_or_default());
        }

        // Unlike `MessageChanges`, this lists moved messages too, so that a snapshot pins their order.
        let (history, mut first) = (&given.prompt.messages, call.shared_messages);
        if let Some(cache_break) = call.breaks.last().filter(|_| first < earlier.messages.len()) {
            let kept = if first == 0 {
                "starts anew".into()
            } else {
                format!("changes from message {}", first + 1)
            };
            self.add(format!("[history] {kept}: {}", cache_break.cause), "");
        } else if previous
            .is_some_and(|(previous, _)| previous.reply.as_ref() == history.get(first))
        {
            first += 1;
        }
        for (index, mut part) in (first..).zip(PromptPart::of_messages(history, first)) {
            let answered = history.get(index).and_then(Message::tool_result);
            if let Some(&approved) = answered.and_then(|(id, _)| step.decisions.get(id)) {
                part.notes.insert(0, if approved { "approved" } else { "denied" }.into());
            }
            self.add(format!("[{}] {}", part.kind, part.label()), &part.text);
        }
        if let Some(reply) = &call.reply {
            self.add("[reply]".into(), &PromptPart::of_message(reply).text);
        }
    }

    fn add(&mut self, heading: String, text: &str) {
        let text = escape_for_terminal(text);
        let mut lines: Vec<_> = text.split('\n').map(String::from).collect();
        let count = lines.len();
        for (number, line) in (1..).zip(&mut lines) {
            let is_blank_end = line.is_empty() && number == count && count > 1;
            if is_blank_end || line.ends_with(|last: char| last.is_whitespace() || last == LINE_END)
            {
                line.push(LINE_END);
            }
        }
        let heading = escape_for_terminal(&heading).replace('\n', " ").trim_end().into();
        self.0.push(SnapshotSection { heading, text: lines.join("\n") });
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{OPENING}")?;
        for SnapshotSection { heading, text } in &self.0 {
            writeln!(formatter, "\n{heading}")?;
            for line in text.lines() {
                writeln!(formatter, "{}{line}", if line.is_empty() { "" } else { INDENT })?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_is_read_back_and_told_from_any_other() {
        let texts = [
            "",
            "a",
            "a ",
            "a ¶",
            "a\n",
            "a\n\n",
            "\na",
            " a",
            "a\n\nb",
            "# a",
            "## Step 1",
            "\x1b",
        ];
        let snapshots = texts.map(|text| {
            let mut snapshot = Snapshot::default();
            snapshot.add("[user] input".into(), text);
            snapshot
        });
        for (index, written) in snapshots.iter().enumerate() {
            let read = Snapshot::parse(&written.to_string().replace('\n', " \r\n"));
            for (other, snapshot) in snapshots.iter().enumerate() {
                assert_eq!(read.changes_to(snapshot).is_empty(), index == other, "{written}");
            }
        }
    }
}
