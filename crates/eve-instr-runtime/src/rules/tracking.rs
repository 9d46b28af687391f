//! What each instruction, announcement and loaded skill last put into history.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use eve_instr_model::{Digest, History, Message, Origin, Scope, Source, Subject};
use serde::{Deserialize, Serialize};

use crate::builtins::skills;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct AppendedTextTracking {
    functions: Arc<BTreeMap<Source, LastAppendedText>>,
    /// Static user instructions and session handlers' user text, kept whole so that they can be restored.
    pub(crate) pinned: Arc<Vec<Message>>,
    /// The indexes in `pinned` of the messages that a clear or a summary has removed from history.
    removed: Arc<BTreeSet<usize>>,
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

    /// Whether `text` is what the static instruction `source` last appended, and is still in history.
    pub(super) fn has_static_text(&self, source: &Source, text: &str) -> bool {
        let origin = Origin::Instruction { source: source.clone(), scope: Scope::Static };
        self.pinned_index(&origin)
            .is_some_and(|at| !self.removed.contains(&at) && self.pinned[at].text() == text)
    }

    /// The pinned messages that a clear or a summary has removed, in order.
    pub(super) fn removed_pinned(&self) -> impl Iterator<Item = &Message> {
        self.removed.iter().filter_map(|index| self.pinned.get(*index))
    }

    fn pinned_index(&self, origin: &Origin) -> Option<usize> {
        self.pinned.iter().position(|pinned| pinned.origin == *origin)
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
            origin if is_pinned(message) => match self.pinned_index(origin) {
                Some(index) => {
                    Arc::make_mut(&mut self.pinned)[index] = message.clone();
                    Arc::make_mut(&mut self.removed).remove(&index);
                }
                None => Arc::make_mut(&mut self.pinned).push(message.clone()),
            },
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
        let present = history.iter().take(count).filter(|message| is_pinned(message));
        let present = BTreeSet::from_iter(present.filter_map(|it| self.pinned_index(&it.origin)));
        self.removed =
            Arc::new((0..self.pinned.len()).filter(|index| !present.contains(index)).collect());
        let functions = Arc::make_mut(&mut self.functions);
        let subjects = Arc::make_mut(&mut self.subjects);
        functions
            .values_mut()
            .chain(subjects.values_mut())
            .for_each(|told| told.in_history = false);
        for message in history.iter().take(count) {
            let told = match &message.origin {
                Origin::Instruction { source, scope: Scope::Function } => functions.get_mut(source),
                Origin::Announcement(subject) => subjects.get_mut(subject),
                _ => None,
            };
            if let Some(told) = told {
                told.in_history = true;
            }
        }
    }
}

/// Whether `message` is an instruction that is static, or was given when the session started.
pub(super) fn is_pinned(message: &Message) -> bool {
    matches!(message.origin, Origin::Instruction { scope: Scope::Static | Scope::Session, .. })
}
