//! Storing changes to state values as edits, so that a growing value is not written whole each time.

use std::{collections::BTreeMap, sync::Arc};

use eve_instr_model::{
    JsonText,
    host::StateValues,
    journal::{Entry, TextEdit},
};

use super::text_edits;

/// Converts a `StateChanged` entry to edits of the `saved` values, if the edits are under half its size. Any
/// other entry is returned unchanged.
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

/// If `entry` changes state, applies it and returns the changed values. An edit that does not match its value
/// is ignored; no release writes such an edit.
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
