//! Edits to history other than appending: inserting context, shortening results and replacing old messages.

use std::sync::Arc;

use eve_instr_model::{
    EveRule, History, Message, Origin, Part, Role, Scope, ToolOutput,
    journal::{HistoryEdit, Shortening},
};

use super::{
    State, TurnState, statics,
    window::{self, WindowSettings},
};
use crate::builtins::skills::NO_MORE_SKILLS;

impl State {
    pub(super) fn add_context(&mut self, message: &Message) {
        self.tracking.note(message);
        let history = self.history();
        // An input with no reply yet stays last, and its recalled records stay directly before it.
        let place = match self.open_turn().filter(|turn| turn.pending.is_some()) {
            Some(turn) => history.start_of_last().max(turn.first_message),
            None => history.len(),
        };
        self.insert_at(place, [message.clone()]);
    }

    pub(super) fn insert_at(&mut self, index: usize, messages: impl IntoIterator<Item = Message>) {
        let later = self.prompt.messages.split_off(index);
        self.prompt.messages.extend(messages.into_iter().chain(later));
    }

    pub(super) fn shorten(&mut self, cuts: &[Shortening]) {
        let (history, pageable) = (&self.prompt.messages, Arc::make_mut(&mut self.pageable));
        let shortened = |cut: &Shortening| {
            let (call, output) = history.get(cut.message)?.tool_result()?;
            pageable.insert(call.into());
            Some((cut.message, window::shortened(output, cut)))
        };
        let results = cuts.iter().filter_map(shortened).collect();
        self.put_results(results);
    }

    /// Puts each of `results` in place of the result at its index.
    pub(super) fn put_results(&mut self, results: Vec<(usize, ToolOutput)>) {
        let Some(first) = results.iter().map(|(index, _)| *index).min() else { return };
        let mut later = self.prompt.messages.split_off(first);
        for (index, result) in results {
            if let [Part::ToolResult { output, .. }] = &mut later[index - first].parts[..] {
                *output = result;
            }
        }
        self.prompt.messages.extend(later);
    }

    /// Keeps the oldest `shared` messages, and replaces all later messages as `rest` describes.
    pub(super) fn edit_history(&mut self, shared: usize, rest: &[HistoryEdit]) {
        let (old, history) = (self.history().clone(), &mut self.prompt.messages);
        history.split_off(shared);
        for edit in rest {
            match edit {
                HistoryEdit::Keep(range) => {
                    history.extend(range.clone().map_while(|index| old.get(index)).cloned())
                }
                HistoryEdit::Add(message) => history.push(message.clone()),
            }
        }
        self.seen = self.seen.min(shared);
        if let Some(turn) = &mut self.turn {
            let is_input = |message: &Message| matches!(message.origin, Origin::Delivery { .. });
            turn.first_message = history.iter().rposition(is_input).unwrap_or(history.len());
        }
    }

    /// Replaces the oldest `count` messages with `summary`, followed by the messages at the indexes `kept`.
    pub(super) fn replace_oldest(
        &mut self,
        count: usize,
        summary: Option<&Message>,
        kept: &[usize],
    ) {
        let old = self.history();
        let kept_messages = kept.iter().filter_map(|index| old.get(*index));
        let history = summary.into_iter().chain(kept_messages).chain(old.iter().skip(count));
        let summaries = usize::from(summary.is_some());
        self.rewrite(history.cloned().collect(), |index| {
            summaries + kept.partition_point(|kept| *kept < index) + index.saturating_sub(count)
        });
    }

    pub(super) fn restore_pinned(&mut self) {
        let history: History =
            self.removed_pinned().chain(self.history().iter()).cloned().collect();
        let added = history.len() - self.history().len();
        self.rewrite(history, |index| added + index);
    }

    /// The pinned messages that are missing from history and are not renewed automatically.
    pub(super) fn removed_pinned(&self) -> impl Iterator<Item = &Message> {
        self.tracking.removed_pinned().filter(|pinned| !self.renews(&pinned.origin))
    }

    /// Whether a message from `origin` is an instruction that eve's rules append again after its removal.
    pub(crate) fn renews(&self, origin: &Origin) -> bool {
        self.rules.has(EveRule::RenewUserInstructions)
            && matches!(origin, Origin::Instruction { scope: Scope::Static | Scope::Function, .. })
    }

    /// Whether a function's unchanged text is appended again after its removal.
    pub(super) fn repeats_functions(&self, settings: &WindowSettings) -> bool {
        settings.restores_context || self.rules.has(EveRule::RenewUserInstructions)
    }

    /// Whether `message` is added again immediately if a summary removes it.
    pub(super) fn returns(&self, message: &Message, settings: &WindowSettings) -> bool {
        let Origin::Instruction { source, scope } = &message.origin else {
            // That notice only corrects a list in history, which the summary removes too.
            return matches!(message.origin, Origin::Announcement(_))
                && message.text() != NO_MORE_SKILLS;
        };
        let (agent, renews) = (&settings.agent, self.renews(&message.origin));
        match scope {
            // A function's text comes back only if the function still runs, and still gives text.
            Scope::Function => {
                let mut functions = agent.dynamic_instructions().filter(|it| it.source() == source);
                self.repeats_functions(settings)
                    && self.tracking.function(source).is_some()
                    && functions.any(|it| it.resolver(Scope::Function).is_some())
            }
            _ if renews => statics(agent, Role::User).any(|(it, _)| it == source),
            _ => settings.restores_context && *scope != Scope::Turn,
        }
    }

    /// Replaces the history. `moved` maps an old index to its new index.
    fn rewrite(&mut self, history: History, moved: impl Fn(usize) -> usize) {
        self.move_indexes(moved);
        self.tracking.recount(&history, history.len());
        if let Some(TurnState { pending: Some(before), first_message, .. }) = &mut self.turn {
            before.recount(&history, *first_message);
        }
        self.prompt.messages = history;
    }

    /// Updates each index into history that the state holds.
    pub(super) fn move_indexes(&mut self, moved: impl Fn(usize) -> usize) {
        self.seen = moved(self.seen);
        if let Some(turn) = &mut self.turn {
            turn.first_message = moved(turn.first_message);
        }
    }
}

/// Whether `message` is a static instruction.
pub(crate) fn is_seed(message: &Message) -> bool {
    matches!(message.origin, Origin::Instruction { scope: Scope::Static, .. })
}
