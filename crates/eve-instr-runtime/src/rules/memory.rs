//! Where recalled records stand in history, and when they leave it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use eve_instr_model::{
    Message, Origin,
    journal::Entry,
    memory::{MemoryScope, MemorySlot, Record},
};

use super::{Draft, State, state::without_files};

/// Gives `slot` its scope for the open turn. A changed scope removes the slot's records from history.
pub(crate) fn set_scope(draft: &mut Draft, slot: &str, scope: Option<MemoryScope>) {
    if draft.state().scopes.get(slot) != scope.as_ref() {
        draft.stage(Entry::MemoryScoped { slot: slot.into(), scope });
    }
}

/// Takes away the records of slots that the agent no longer has.
pub(crate) fn drop_slots_other_than(draft: &mut Draft, slots: &[MemorySlot]) {
    let scopes = draft.state().scopes.clone();
    for gone in scopes.keys().filter(|name| slots.iter().all(|slot| slot.name != **name)) {
        set_scope(draft, gone, None);
    }
}

/// Stages what `records` change. Their ids are unique.
pub(crate) fn recall(draft: &mut Draft, slot: &str, records: Vec<Record>) {
    let present: HashMap<_, _> = (draft.state().records_of(slot))
        .filter_map(|(_, id, message)| Some((id?, message.text())))
        .collect();
    let (mut changed, mut unchanged) = (Vec::new(), Vec::new());
    for mut record in records {
        if record.content.trim().is_empty() {
            record.content = "".into();
        }
        match record.id.as_deref().and_then(|id| present.get(id)) {
            Some(text) if **text == *record.content => unchanged.extend(record.id),
            None if record.content.is_empty() => {}
            _ => changed.push(record),
        }
    }
    if !(changed.is_empty() && unchanged.is_empty()) {
        draft.stage(Entry::Recalled { slot: slot.into(), changed, unchanged });
    }
}

impl State {
    /// The records that earlier turns recalled and the open one did not, by index, oldest first.
    pub(super) fn stale_records(&self) -> Vec<usize> {
        let Some(turn) = self.open_turn() else { return Vec::new() };
        let is_stale = |message: &Message| match &message.origin {
            Origin::Memory { slot, id: Some(id) } => {
                !turn.recalled_again.get(slot).is_some_and(|ids| ids.contains(id))
            }
            _ => message.is_recalled(),
        };
        let earlier = self.history().iter().take(turn.first_message).enumerate();
        earlier.filter(|(_, message)| is_stale(message)).map(|(index, _)| index).collect()
    }

    pub(super) fn change_scope(&mut self, slot: &str, scope: Option<&MemoryScope>) {
        self.scoped_by = self.turn.as_ref().map(|turn| without_files(&turn.start));
        let scopes = Arc::make_mut(&mut self.scopes);
        match scope {
            Some(scope) => scopes.insert(slot.into(), scope.clone()),
            None => scopes.remove(slot),
        };
        let records: Vec<_> = self.records_of(slot).map(|(index, ..)| index).collect();
        self.remove_records(&records);
    }

    pub(super) fn add_records(&mut self, slot: &str, changed: &[Record], unchanged: &[String]) {
        let ids: HashSet<_> = changed.iter().filter_map(|record| record.id.as_deref()).collect();
        let outdated =
            self.records_of(slot).filter(|(_, id, _)| id.is_some_and(|id| ids.contains(id)));
        let outdated: Vec<_> = outdated.map(|(index, ..)| index).collect();
        self.remove_records(&outdated);

        let Some(turn) = self.turn.as_mut().filter(|turn| turn.pending.is_some()) else { return };
        Arc::make_mut(&mut turn.recalled_again)
            .insert(slot.into(), unchanged.iter().cloned().collect());
        let history = &mut self.prompt.messages;
        let Some(input) = history.pop() else { return };
        for Record { id, content, .. } in changed.iter().filter(|record| !record.content.is_empty())
        {
            let origin = Origin::Memory { slot: slot.into(), id: id.clone() };
            history.push(Message::new(origin, content.clone()));
        }
        history.push(input);
    }

    /// Removes the messages at `indexes`, which are sorted.
    pub(super) fn remove_records(&mut self, indexes: &[usize]) {
        let Some(&first) = indexes.first() else { return };
        let history = &mut self.prompt.messages;
        for (message, index) in history.split_off(first).into_iter().zip(first..) {
            if indexes.binary_search(&index).is_err() {
                history.push(message);
            }
        }
        let moved = |place: usize| place.saturating_sub(indexes.partition_point(|at| *at < place));
        self.seen = moved(self.seen);
        if let Some(turn) = &mut self.turn {
            turn.first_message = moved(turn.first_message);
        }
    }

    /// Each record of `slot`, with its index and its id.
    fn records_of<'a>(
        &'a self,
        slot: &'a str,
    ) -> impl Iterator<Item = (usize, Option<&'a str>, &'a Message)> {
        self.history().iter().enumerate().filter_map(move |(index, message)| {
            match &message.origin {
                Origin::Memory { slot: own, id } if own == slot => {
                    Some((index, id.as_deref(), message))
                }
                _ => None,
            }
        })
    }
}
