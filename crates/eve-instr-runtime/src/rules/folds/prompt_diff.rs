//! What differs between two prompts. Cache breaks and the diffs that people read both come from this.

use std::{
    collections::{HashMap, HashSet},
    hash::Hash,
};

use eve_instr_model::{Prompt, SystemPart, ToolSpec};

/// How a prompt's tools and system text differ from an earlier prompt's.
pub(crate) struct PromptDiff<'a> {
    pub(crate) tools: ListDiff<'a, ToolSpec>,
    pub(crate) system: ListDiff<'a, SystemPart>,
}

impl<'a> PromptDiff<'a> {
    pub(crate) fn between(old: &'a Prompt, new: &'a Prompt) -> Self {
        // Most calls change neither list, so equal lists are detected cheaply and diffed as empty.
        let tools = [old, new].map(|prompt| &prompt.tools.specs()[..]);
        let tools = if old.tools.digest() == new.tools.digest() { [&[][..]; 2] } else { tools };
        let system = [old, new].map(|prompt| prompt.system.parts());
        let system = if old.system == new.system { [&[][..]; 2] } else { system };
        Self {
            tools: ListDiff::new(tools, |it| &it.name, |it| (&it.description, &it.input_schema)),
            system: ListDiff::new(system, |it| (&it.source, it.scope), |it| &it.text),
        }
    }
}

/// How two lists differ, when each item has a key.
pub(crate) struct ListDiff<'a, T> {
    /// The old and new item of each key whose content differs, in the new order. Removals come last.
    pub(crate) edits: Vec<[Option<&'a T>; 2]>,
    /// The items that both lists have, in the old and in the new order, if those orders differ.
    pub(crate) reordered: Option<[Vec<&'a T>; 2]>,
}

impl<'a, T> ListDiff<'a, T> {
    pub(crate) fn new<Key: Eq + Hash, Content: PartialEq>(
        [old, new]: [&'a [T]; 2],
        key: impl Fn(&'a T) -> Key,
        content: impl Fn(&'a T) -> Content,
    ) -> Self {
        let mut unpaired: HashMap<_, _> = old.iter().map(|item| (key(item), item)).collect();
        let mut edits = Vec::new();
        for after in new {
            let before = unpaired.remove(&key(after));
            if before.is_none_or(|before| content(before) != content(after)) {
                edits.push([before, Some(after)]);
            }
        }
        let removed = old.iter().filter_map(|item| unpaired.remove(&key(item)));
        edits.extend(removed.map(|before| [Some(before), None]));

        let shared = [(old, new), (new, old)].map(|(list, other)| {
            let keys: HashSet<_> = other.iter().map(&key).collect();
            list.iter().filter(|item| keys.contains(&key(item))).collect::<Vec<_>>()
        });
        let [before, after] = shared.each_ref().map(|list| list.iter().map(|item| key(item)));
        Self { edits, reordered: before.ne(after).then_some(shared) }
    }
}

impl<'a, T: PartialEq> ListDiff<'a, T> {
    /// The edits or, if items have only moved, the old and new item at the first place that differs.
    pub(super) fn edits_or_first_move(self) -> Vec<[Option<&'a T>; 2]> {
        match self.reordered {
            Some([before, after]) if self.edits.is_empty() => {
                let first = before.into_iter().zip(after).find(|(before, after)| before != after);
                Vec::from_iter(first.map(|(before, after)| [Some(before), Some(after)]))
            }
            _ => self.edits,
        }
    }
}
