//! What each instruction, announcement and loaded skill last put into history.

use std::{collections::BTreeMap, sync::Arc};

use eve_instr_model::{Digest, History, Message, Origin, Scope, Source, Subject};
use serde::{Deserialize, Serialize};

use crate::builtins::skills;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct AppendedTextTracking {
    functions: Arc<BTreeMap<Source, LastAppendedText>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    statics: Arc<BTreeMap<Source, LastAppendedText>>,
    subjects: Arc<BTreeMap<Subject, LastAppendedText>>,
    /// The digest of each skill body in history, until the model is told that the skill was edited.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) loaded_skills: Arc<BTreeMap<String, Digest>>,
}

/// The text that one instruction or announcement last appended.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct LastAppendedText {
    digest: Digest,
    /// False once a clear or a compaction has removed the message.
    pub(super) in_history: bool,
}

impl LastAppendedText {
    /// Whether `text` was already appended. With `restore`, its message must also still be in history.
    pub(super) fn covers(self, text: &str, restore: bool) -> bool {
        (self.in_history || !restore) && self.digest == Digest::of(text)
    }
}

impl AppendedTextTracking {
    pub(super) fn function(&self, source: &Source) -> Option<LastAppendedText> {
        self.functions.get(source).copied()
    }

    pub(super) fn static_text(&self, source: &Source) -> Option<LastAppendedText> {
        self.statics.get(source).copied()
    }

    pub(super) fn subject(&self, subject: Subject) -> Option<LastAppendedText> {
        self.subjects.get(&subject).copied()
    }

    /// The functions whose latest text a clear or a summary has removed.
    pub(super) fn removed_functions(&self) -> impl Iterator<Item = &Source> {
        self.functions.iter().filter(|(_, told)| !told.in_history).map(|(source, _)| source)
    }

    pub(super) fn note(&mut self, message: &Message) {
        let told = || LastAppendedText { digest: Digest::of(&*message.text()), in_history: true };
        match &message.origin {
            Origin::Instruction { source, scope: Scope::Function } => {
                Arc::make_mut(&mut self.functions).insert(source.clone(), told());
            }
            Origin::Instruction { source, scope: Scope::Static } => {
                Arc::make_mut(&mut self.statics).insert(source.clone(), told());
            }
            Origin::SkillEdit { name } => {
                Arc::make_mut(&mut self.loaded_skills).remove(name);
            }
            Origin::Announcement(subject) => {
                Arc::make_mut(&mut self.subjects).insert(*subject, told());
            }
            _ => {}
        }
    }

    pub(super) fn forget(&mut self, source: &Source) {
        Arc::make_mut(&mut self.functions).remove(source);
    }

    /// Recomputes which tracked texts remain in the first `count` messages. The oldest messages are removed
    /// first, so if any message of an instruction or a subject remains, its latest message does too.
    pub(super) fn recount(&mut self, history: &History, count: usize) {
        let bodies = skills::bodies_in(history, 0..count);
        Arc::make_mut(&mut self.loaded_skills)
            .retain(|name, _| bodies.values().any(|it| it == name));
        let statics = Arc::make_mut(&mut self.statics);
        let functions = Arc::make_mut(&mut self.functions);
        let subjects = Arc::make_mut(&mut self.subjects);
        functions
            .values_mut()
            .chain(statics.values_mut())
            .chain(subjects.values_mut())
            .for_each(|told| told.in_history = false);
        for message in history.iter().take(count) {
            let told = match &message.origin {
                Origin::Instruction { source, scope: Scope::Function } => functions.get_mut(source),
                Origin::Instruction { source, scope: Scope::Static } => statics.get_mut(source),
                Origin::Announcement(subject) => subjects.get_mut(subject),
                _ => None,
            };
            if let Some(told) = told {
                told.in_history = true;
            }
        }
    }
}
