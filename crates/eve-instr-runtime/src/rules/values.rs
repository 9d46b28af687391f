//! How a change to the session's state is stored, so that a value that grows is not written again.

use std::{collections::BTreeMap, sync::Arc};

use eve_instr_model::{
    JsonText,
    host::StateValues,
    journal::{Entry, TextEdit},
};

use super::text_edits;

/// A change of state as edits to the `saved` values, if the edits take under half the room. Any
/// other entry is returned as it is.
pub(super) fn shortest(entry: Entry, saved: &StateValues) -> Entry {
    let Entry::StateChanged(changed) = &entry else { return entry };
    let edit = |(name, new): (&String, &JsonText)| {
        let old = saved.get(name).map_or("", JsonText::as_str);
        (name.clone(), text_edits::between(old, new.as_str()))
    };
    let edited: BTreeMap<_, _> = changed.iter().map(edit).collect();
    let size = |edit: &TextEdit| match edit {
        TextEdit::Keep(..) => "[1000000,1000000],".len(),
        TextEdit::Add(text) => text.len(),
    };
    let edits_size: usize = edited.values().flatten().map(size).sum();
    let whole_size: usize = changed.values().map(|value| value.as_str().len()).sum();
    if edits_size < whole_size / 2 { Entry::StateEdited(edited) } else { entry }
}

/// If `entry` is a change of state, makes the change and returns the new values. An edit that does not
/// fit its value, which no release writes, is ignored.
pub(crate) fn apply(values: &mut StateValues, entry: &Entry) -> Option<BTreeMap<String, JsonText>> {
    let edit = |(name, edits): (&String, &Vec<TextEdit>)| {
        let old = values.get(name).map_or("", JsonText::as_str);
        Some((name.clone(), JsonText::parse(text_edits::apply(old, edits)?).ok()?))
    };
    let changed = match entry {
        Entry::StateChanged(changed) => changed.clone(),
        Entry::StateEdited(edited) => edited.iter().filter_map(edit).collect(),
        _ => return None,
    };
    Arc::make_mut(values).extend(changed.clone());
    Some(changed)
}
