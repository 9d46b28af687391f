//! Where history can be cut for a summary, and which messages survive the cut.

use std::collections::{BTreeMap, BTreeSet};

use eve_instr_model::{Message, MessageRole, Origin};

use super::{WindowSettings, fixed_tokens, results::SMALLEST_RESULT};
use crate::{
    builtins::skills::{SkillRequest, bodies_in},
    rules::{State, tracking::is_pinned},
};

/// The oldest messages, which a summary replaces.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct HistoryCut {
    /// How many messages are replaced.
    pub(crate) replaced: usize,
    /// The indexes of the replaced messages that are kept word for word.
    pub(crate) kept: Vec<usize>,
}

impl HistoryCut {
    /// How many messages go into the summary.
    pub(crate) fn summarized(&self) -> usize {
        self.replaced.saturating_sub(self.kept.len())
    }

    /// Whether the cut removes any message other than an earlier summary, records and pinned instructions.
    /// Summarising only those messages seldom saves tokens.
    pub(super) fn removes_conversation(&self, state: &State) -> bool {
        self.removed(state).any(|message| {
            !is_pinned(message) && !message.is_recalled() && message.origin != Origin::Summary
        })
    }

    fn removes(&self, index: usize) -> bool {
        index < self.replaced && self.kept.binary_search(&index).is_err()
    }

    pub(super) fn removed<'a>(&self, state: &'a State) -> impl Iterator<Item = &'a Message> {
        let oldest = state.history().iter().take(self.replaced).enumerate();
        oldest.filter(|(index, _)| self.removes(*index)).map(|(_, message)| message)
    }

    /// The skills whose only loaded copies the cut removes.
    pub(super) fn unloaded_skills(&self, state: &State) -> BTreeSet<String> {
        let bodies = bodies_in(state.history(), 0..state.history().len());
        let (going, staying): (Vec<_>, Vec<_>) =
            bodies.into_iter().partition(|(index, _)| self.removes(*index));
        let is_still_loaded = |name: &String| staying.iter().any(|(_, other)| other == name);
        going.into_iter().map(|(_, name)| name).filter(|name| !is_still_loaded(name)).collect()
    }
}

/// The cut that removes all finished turns, if there is anything in them to summarise.
pub(crate) fn requested_cut(state: &State) -> Option<HistoryCut> {
    let replaced = state.finished_messages();
    let kept = state.current_records().range(..replaced).copied().collect();
    Some(HistoryCut { replaced, kept }).filter(|cut| cut.removes_conversation(state))
}

/// The messages that must survive shortening and summaries.
pub(super) struct EssentialMessages<'a> {
    state: &'a State,
    /// The indexes of recalled records, the open turn's input, and that turn's steps that loaded a skill.
    kept: Vec<usize>,
    /// The kept messages that hold a skill's text.
    skills: BTreeSet<usize>,
    /// The indexes of instructions and announcements that are added again immediately if removed.
    returning: Vec<usize>,
}

impl<'a> EssentialMessages<'a> {
    pub(super) fn of(state: &'a State, settings: &WindowSettings) -> Self {
        let history = state.history();
        let first = state.finished_messages();
        let (mut kept, mut returning) = (state.current_records(), BTreeMap::new());
        // A skill that was loaded twice need only stay once.
        let (mut loads, mut step) = (BTreeMap::new(), 0..0);
        for (index, message) in history.iter().enumerate() {
            if state.returns(message, settings) {
                returning.insert(message.origin.to_string(), index);
            } else if matches!(message.origin, Origin::Announcement(_)) {
                // Only the latest announcement of a subject is in force.
                returning.remove(&message.origin.to_string());
            }
            if index >= first && matches!(message.origin, Origin::Delivery { .. }) {
                kept.insert(index);
            }
            // Results follow their reply, one for each of its calls.
            if index >= first && message.role() == MessageRole::Assistant {
                step = index..index + 1 + message.tool_calls().count();
            } else if step.contains(&index)
                && let Some(request) = SkillRequest::answered_at(history, index)
            {
                loads.insert(
                    (request.file().map(String::from), request.name),
                    (step.clone(), index),
                );
            }
        }
        let mut skills = BTreeSet::new();
        for (step, result) in loads.into_values() {
            kept.extend(step);
            skills.insert(result);
        }
        Self {
            state,
            kept: Vec::from_iter(kept),
            skills,
            returning: returning.into_values().collect(),
        }
    }

    pub(super) fn is_kept(&self, index: usize) -> bool {
        self.kept.binary_search(&index).is_ok()
    }

    pub(super) fn returns(&self, index: usize) -> bool {
        self.returning.contains(&index)
    }

    /// Whether the result at `index` is a skill that the open turn loaded.
    pub(super) fn is_skill_in_use(&self, index: usize) -> bool {
        self.skills.contains(&index)
    }

    pub(super) fn cut_at(&self, replaced: usize) -> HistoryCut {
        HistoryCut {
            replaced,
            kept: self.kept.iter().copied().take_while(|index| *index < replaced).collect(),
        }
    }

    /// The latest cut that keeps every message which the model has not answered.
    pub(super) fn latest_cut(&self) -> usize {
        match self.state.open_turn() {
            Some(turn) if turn.has_reply => self.state.seen.saturating_sub(1),
            _ => self.state.finished_messages(),
        }
    }

    /// The last-resort cut, which also removes tool results that the model has not seen.
    pub(super) fn deepest_cut(&self) -> usize {
        match self.state.open_turn() {
            Some(turn) if !turn.has_reply => turn.first_message,
            _ => self.state.history().len(),
        }
    }

    /// The earliest cut that keeps at most `recent` more tokens than the latest cut, and keeps each
    /// call with its results.
    pub(super) fn cut_leaving(&self, recent: u64) -> usize {
        let (history, latest) = (self.state.history(), self.latest_cut());
        let is_near =
            |cut: &usize| history.tokens_before(latest) - history.tokens_before(*cut) <= recent;
        let is_between_steps =
            |cut: &usize| history.get(*cut).is_none_or(|next| next.role() != MessageRole::Tool);
        (0..=latest).rev().take_while(is_near).filter(is_between_steps).last().unwrap_or(latest)
    }

    /// The fewest tokens that the prompt can have after this cut, without the summary.
    pub(super) fn tokens_after(&self, replaced: usize) -> u64 {
        let history = self.state.history();
        let least = |index: usize| {
            let is_result =
                history.get(index).is_some_and(|message| message.tool_result().is_some());
            let can_shrink =
                is_result && (index >= self.state.seen || !self.is_skill_in_use(index));
            history.tokens_at(index).min(if can_shrink { SMALLEST_RESULT } else { u64::MAX })
        };
        let outlasting = self.kept.iter().chain(&self.returning).filter(|index| **index < replaced);
        let later = history.tokens() - history.tokens_before(replaced);
        fixed_tokens(self.state) + outlasting.map(|index| least(*index)).sum::<u64>() + later
    }
}
