//! What the model is told: resolvers, change tracking, clear and compaction.

use eve_instr_model::{Role, Scope};

use super::{ExpectedStep, Oracle, PendingMessages, Turn};

impl Oracle {
    pub(super) fn start_turn(&mut self, id: Option<u8>, input: String) -> ExpectedStep {
        let (tick, is_first) = (self.tick, self.session_text.is_none());
        self.turn = Some(Turn { id, ..Turn::default() });
        match self.inputs.failing {
            Some(Scope::Session) if is_first => return ExpectedStep::Failed("resolver"),
            Some(Scope::Turn) => return ExpectedStep::Failed("resolver"),
            Some(Scope::Function) => {
                self.memo();
                return ExpectedStep::Failed("resolver");
            }
            _ => {}
        }
        if is_first {
            self.session_text = Some(format!("session {tick}"));
            self.pinned = vec![format!("seed {}", self.version), format!("note {tick}")];
            self.history.clone_from(&self.pinned);
        }
        let record = self.recall();
        let text_as = |role| (self.inputs.turn == Some(role)).then(|| format!("turn {tick}"));
        let context = Vec::from_iter(text_as(Role::User));
        self.turn = Some(Turn {
            id,
            is_open: true,
            system_text: text_as(Role::System),
            first_message: self.history.len(),
            pending: Some(PendingMessages {
                context,
                record,
                input,
                told_before: self.told.clone(),
            }),
            ..Turn::default()
        });
        self.prepare_call()
    }

    /// Returns the record that the turn adds.
    fn recall(&mut self) -> Option<String> {
        let scope = self.inputs.memory.map(|(scope, _)| scope);
        let record = self.inputs.memory.map(|(_, value)| format!("record {value}"));
        let is_same_scope = std::mem::replace(&mut self.memory_scope, scope) == scope;
        self.history
            .retain(|old| !is_record(old) || (is_same_scope && Some(old) == record.as_ref()));
        record.filter(|record| !self.history.contains(record))
    }

    pub(super) fn prepare_call(&mut self) -> ExpectedStep {
        let memo = self.memo();
        if self.inputs.failing == Some(Scope::Function) {
            return self.fail("resolver");
        }
        self.restore_pinned();
        let text_as = |wanted| match self.inputs.function {
            Some((role, value)) if role == wanted => Some(format!("function {value}")),
            _ => None,
        };
        let skills = match self.inputs.skill {
            Some(skill) => Some(format!("skill: {skill}")),
            None => self.told.get("skills").map(|_| "No skills are available now.".into()),
        };
        self.function_text = text_as(Role::System);
        let values = [
            ("function", text_as(Role::User)),
            ("memo", Some(format!("memo {memo}"))),
            ("skills", skills),
        ];
        for (source, value) in values {
            match value {
                Some(text) => self.tell(source, text),
                None => drop(self.told.remove(source)),
            }
        }
        self.told_tally = self.tally;
        self.turn().offered_version = self.version;
        self.compact_automatically();
        self.call()
    }

    pub(super) fn call(&mut self) -> ExpectedStep {
        self.turn().lacked_summarizer |= self.inputs.summarizer_fails;
        if self.is_too_large {
            assert!(self.turn().lacked_summarizer, "a summary could have made room");
            return self.fail("too large");
        }
        let system = [
            Some(format!("policy {}", self.version)),
            self.session_text.clone(),
            self.turn.as_ref().unwrap().system_text.clone(),
            self.function_text.clone(),
            Some(format!("tally {}", self.told_tally)),
        ];
        ExpectedStep::Model {
            system: system.into_iter().flatten().collect(),
            messages: self.messages(),
        }
    }

    fn memo(&mut self) -> u32 {
        let saved = self.memo.filter(|(key, _)| *key == self.inputs.memo_key);
        self.memo.insert(saved.unwrap_or((self.inputs.memo_key, self.tick))).1
    }

    fn tell(&mut self, source: &'static str, text: String) {
        let comes_back = (self.restore || source == "skills") && !self.messages().contains(&text);
        let changed = self.told.insert(source, text.clone()).as_ref() != Some(&text);
        if changed || comes_back {
            match &mut self.turn().pending {
                Some(pending) => pending.context.push(text),
                None => self.history.push(text),
            }
        }
    }

    /// Returns whether the runtime compacted.
    pub(super) fn compact_automatically(&mut self) -> bool {
        let compacted = !self.cuts.is_empty();
        while let Some(cut) = self.cuts.pop_front() {
            let is_result = self.history.get(cut).is_some_and(|message| message.contains('='));
            assert!(!is_result, "a call was parted from its results");
            assert!(cut <= self.history.len(), "input that has no reply was summarised");
            self.summarize(cut);
            self.restore_pinned();
            for (source, text) in self.told.clone() {
                self.tell(source, text);
            }
        }
        compacted
    }

    fn restore_pinned(&mut self) {
        let mut missing = self.pinned.clone();
        missing.retain(|pinned| self.restore && !self.history.contains(pinned));
        self.move_places(|index| index + missing.len());
        self.history.splice(..0, missing);
    }

    fn move_places(&mut self, moved: impl Fn(usize) -> usize) {
        if let Some(turn) = &mut self.turn {
            (turn.first_message, turn.input) = (moved(turn.first_message), turn.input.map(moved));
        }
    }

    /// Returns how many messages a summary replaced.
    pub(crate) fn compact(&mut self) -> Option<usize> {
        let finished = if self.is_open() { self.turn().first_message } else { self.history.len() };
        let replaced: Vec<_> = self.history[..finished].iter().filter(|m| !is_record(m)).collect();
        let is_conversation = |m: &&String| !self.pinned.contains(m) && !m.starts_with("summary");
        if !replaced.iter().any(is_conversation) || self.inputs.summarizer_fails {
            return None;
        }
        let count = replaced.len();
        assert_eq!(self.cuts.pop_front(), Some(finished));
        self.summarize(finished);
        Some(count)
    }

    pub(crate) fn clear(&mut self) {
        self.close();
        self.history.clear();
        self.turn = None;
    }

    fn summarize(&mut self, cut: usize) {
        assert!(!self.inputs.summarizer_fails, "a failed summary changed history");
        let later = self.history.split_off(cut);
        let input = self.turn.as_ref().filter(|turn| turn.is_open).and_then(|turn| turn.input);
        let stays = |index: &usize| Some(*index) == input || is_record(&self.history[*index]);
        let kept: Vec<_> = (0..cut).filter(stays).collect();
        let head = kept.iter().map(|index| self.history[*index].clone());
        self.history =
            [format!("summary {}", self.tick)].into_iter().chain(head).chain(later).collect();
        self.move_places(|index| {
            1 + kept.iter().filter(|kept| **kept < index).count() + index.saturating_sub(cut)
        });
    }
}

fn is_record(message: &str) -> bool {
    message.starts_with("record")
}
