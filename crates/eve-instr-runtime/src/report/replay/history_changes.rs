//! How an edited history differs from the stored one, kept up to date as both grow.

use std::collections::BTreeMap;

use eve_instr_model::{History, Origin};

use crate::{
    Change, ChangeKind, PromptPart,
    builtins::skills::{self, SkillRequest},
    report::change::{SourceTexts, joined_by_source},
};

/// The latest change of each source that is still in history.
#[derive(Default)]
pub(super) struct HistoryChanges {
    /// The latest stored history, and its edited form.
    pub(super) compared: [History; 2],
    by_source: BTreeMap<(ChangeKind, String), Change>,
}

impl HistoryChanges {
    /// Returns the current changes. Compares only new messages, unless an earlier message has changed.
    pub(super) fn update(&mut self, stored: &History, edited: &History) -> Vec<Change> {
        if !(has_grown(&self.compared[0], stored) && has_grown(&self.compared[1], edited)) {
            *self = Self::default();
        }
        for kind in [ChangeKind::User, ChangeKind::Skill] {
            let [before, after] = [(&self.compared[0], stored), (&self.compared[1], edited)]
                .map(|(known, now)| texts(now, known.len(), kind));
            for change in Change::among(kind, before, after) {
                self.by_source.insert((kind, change.source.clone()), change);
            }
        }
        self.compared = [stored.clone(), edited.clone()];
        self.by_source.values().cloned().collect()
    }
}

/// Whether `now` begins with all of `known`.
pub(super) fn has_grown(known: &History, now: &History) -> bool {
    now.digest_before(known.len()) == known.digest()
}

/// The context and the results of one `kind` from the index `first` on, joined by source.
fn texts(history: &History, first: usize, kind: ChangeKind) -> SourceTexts {
    let mut texts = Vec::new();
    for (index, message) in (first..).zip(history.iter_from(first)) {
        let skill = SkillRequest::made_for(history, index);
        if (message.is_context() || matches!(message.origin, Origin::Tool { .. }))
            && skill.is_some() == (kind == ChangeKind::Skill)
        {
            let PromptPart { source, text, .. } = PromptPart::of_message(message);
            texts.push((skill.map_or(source, |it| skills::label(&it.name, it.file())), text));
        }
    }
    joined_by_source(texts)
}
