//! How an edited history differs from the stored one, kept up to date as both grow.

use std::collections::BTreeMap;

use eve_instr_model::{History, Origin};

use crate::{
    Change, ChangeKind, PromptPart,
    builtins::skills::{SKILL_TOOL, bodies_in},
    report::change::{SourceTexts, joined_by_source},
};

/// The latest change of each source that is still in history.
#[derive(Default)]
pub(super) struct HistoryChanges {
    /// The latest stored history, and its edited form.
    pub(super) compared: [History; 2],
    by_source: BTreeMap<String, Change>,
}

impl HistoryChanges {
    /// Returns the current changes. Compares only new messages, unless an earlier message has changed.
    pub(super) fn update(&mut self, stored: &History, edited: &History) -> Vec<Change> {
        if !(has_grown(&self.compared[0], stored) && has_grown(&self.compared[1], edited)) {
            *self = Self::default();
        }
        let [before, after] = [(&self.compared[0], stored), (&self.compared[1], edited)]
            .map(|(known, now)| texts(now, known.len()));
        for mut change in Change::among(ChangeKind::User, before, after) {
            if change.source.starts_with(SKILL) || change.source == SKILL_TOOL {
                change.kind = ChangeKind::Skill;
            }
            self.by_source.insert(change.source.clone(), change);
        }
        self.compared = [stored.clone(), edited.clone()];
        self.by_source.values().cloned().collect()
    }
}

/// Whether `now` begins with all of `known`.
pub(super) fn has_grown(known: &History, now: &History) -> bool {
    now.digest_before(known.len()) == known.digest()
}

const SKILL: &str = "skills/";

/// The context and the results from the index `first` on, joined by source.
fn texts(history: &History, first: usize) -> SourceTexts {
    let skills = bodies_in(history, first..history.len());
    let mut texts = Vec::new();
    for (index, message) in (first..).zip(history.iter_from(first)) {
        if message.is_context() || matches!(message.origin, Origin::Tool { .. }) {
            let PromptPart { source, text, .. } = PromptPart::of_message(message);
            let source = skills.get(&index).map_or(source, |name| format!("{SKILL}{name}"));
            texts.push((source, text));
        }
    }
    joined_by_source(texts)
}
