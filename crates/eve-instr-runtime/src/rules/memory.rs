//! Where recalled memory records are placed in history, and when they are removed.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use eve_instr_model::{
    Message, Origin, is_blank,
    journal::Entry,
    memory::{MemoryScope, MemorySlot, Record},
};

use super::{Draft, State, state::without_files};

/// Precedes a record whose earlier version is still in history.
const NEWER_VERSION: &str = "This replaces an earlier version of the same record.\n\n";

/// Gives `slot` its scope for the open turn. A changed scope removes the slot's records from history.
pub(crate) fn set_scope(draft: &mut Draft, slot: &str, scope: Option<MemoryScope>) {
    if draft.state().scopes.get(slot) != scope.as_ref() {
        draft.stage(Entry::MemoryScoped { slot: slot.into(), scope });
    }
}

/// Removes the records of slots that the agent no longer has.
pub(crate) fn drop_slots_other_than(draft: &mut Draft, slots: &[MemorySlot]) {
    let scopes = draft.state().scopes.clone();
    for gone in scopes.keys().filter(|name| slots.iter().all(|slot| slot.name != **name)) {
        set_scope(draft, gone, None);
    }
}

/// Stages the recalled `records`, split into changed and unchanged. Their ids must be unique.
pub(crate) fn recall(draft: &mut Draft, slot: &MemorySlot, records: Vec<Record>) {
    let present: HashMap<_, _> = (draft.state().records_of(&slot.name))
        .filter_map(|(_, id, message)| Some((id?, message.text())))
        .collect();
    let (mut changed, mut unchanged) = (Vec::new(), Vec::new());
    for mut record in records {
        if is_blank(&record.content) {
            record.content = "".into();
        }
        match record.id.as_deref().and_then(|id| present.get(id)) {
            Some(text)
                if [Some(&**text), text.strip_prefix(NEWER_VERSION)]
                    .contains(&Some(&draft.as_stored(&record.content))) =>
            {
                unchanged.extend(record.id);
            }
            Some(_) if slot.keeps_versions && !record.content.is_empty() => {
                record.content = format!("{NEWER_VERSION}{}", record.content).into();
                changed.push(record);
            }
            None if record.content.is_empty() => {}
            _ => changed.push(record),
        }
    }
    if !(changed.is_empty() && unchanged.is_empty()) {
        let (slot, keeps_versions) = (slot.name.clone(), slot.keeps_versions);
        draft.stage(Entry::Recalled { slot, changed, unchanged, keeps_versions });
    }
}

impl State {
    /// The index of each record of which history has no later version.
    pub(super) fn current_records(&self) -> BTreeSet<usize> {
        let mut later = HashSet::new();
        let current = self.history().recalled().filter(|(_, message)| match &message.origin {
            Origin::Memory { slot, id: Some(id) } => later.insert((slot, id)),
            _ => true,
        });
        current.map(|(index, _)| index).collect()
    }

    /// The indexes of records that earlier turns recalled and the open turn did not, oldest first.
    pub(super) fn stale_records(&self) -> Vec<usize> {
        let Some(turn) = self.open_turn() else { return Vec::new() };
        let current = self.current_records();
        let is_stale = |index: &usize, message: &Message| match &message.origin {
            Origin::Memory { slot, id: Some(id) } => {
                !current.contains(index)
                    || !turn.recalled_again.get(slot).is_some_and(|ids| ids.contains(id))
            }
            _ => message.is_recalled(),
        };
        let earlier = self.history().iter().take(turn.first_message).enumerate();
        earlier
            .filter(|(index, message)| is_stale(index, message))
            .map(|(index, _)| index)
            .collect()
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

    pub(super) fn add_records(
        &mut self,
        slot: &str,
        changed: &[Record],
        unchanged: &[String],
        keeps_versions: bool,
    ) {
        // An empty record withdraws all of its versions.
        let replacing =
            changed.iter().filter(|record| !keeps_versions || record.content.is_empty());
        let ids: HashSet<_> = replacing.filter_map(|record| record.id.as_deref()).collect();
        let outdated =
            self.records_of(slot).filter(|(_, id, _)| id.is_some_and(|id| ids.contains(id)));
        let outdated: Vec<_> = outdated.map(|(index, ..)| index).collect();
        self.remove_records(&outdated);

        let Some(turn) = self.turn.as_mut().filter(|turn| turn.pending.is_some()) else { return };
        Arc::make_mut(&mut turn.recalled_again)
            .insert(slot.into(), unchanged.iter().cloned().collect());
        let Some(input) = self.history().len().checked_sub(1) else { return };
        let message = |Record { id, content, .. }: &Record| {
            Message::new(Origin::Memory { slot: slot.into(), id: id.clone() }, content.clone())
        };
        self.insert_at(
            input,
            changed.iter().filter(|record| !record.content.is_empty()).map(message),
        );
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
        self.move_indexes(|place| place.saturating_sub(indexes.partition_point(|at| *at < place)));
    }

    /// Each record of `slot`, with its index and its id, oldest first.
    fn records_of<'a>(
        &'a self,
        slot: &'a str,
    ) -> impl Iterator<Item = (usize, Option<&'a str>, &'a Message)> {
        Vec::from_iter(self.history().recalled()).into_iter().rev().filter_map(
            move |(index, message)| match &message.origin {
                Origin::Memory { slot: own, id } if own == slot => {
                    Some((index, id.as_deref(), message))
                }
                _ => None,
            },
        )
    }
}
