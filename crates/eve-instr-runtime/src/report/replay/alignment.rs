//! Translating the message indexes in an entry from the stored history to the edited history.
//!
//! Both histories have the same inputs, replies and results. Only the context between those differs.

use eve_instr_model::{
    History, Message,
    journal::{Entry, Shortening},
};

/// Returns `entry` with its indexes into `stored` replaced by the matching indexes into `edited`.
pub(super) fn moved(entry: &Entry, stored: &History, edited: &History) -> Entry {
    let pairs = || counterparts(stored, edited).into_iter().enumerate();
    match entry {
        Entry::Compacted { replaced, summary, kept, restore } => {
            let last = pairs().rfind(|(_, place)| place < replaced);
            let count = last.map_or(0, |(index, _)| index + 1);
            let stays = |place: &usize| place >= replaced || kept.contains(place);
            let kept = pairs().take(count).filter(|(_, place)| stays(place));
            Entry::Compacted {
                replaced: count,
                summary: summary.clone(),
                kept: kept.map(|(index, _)| index).collect(),
                restore: *restore,
            }
        }
        Entry::Forgotten(records) => {
            let is_gone = |(index, place): &(usize, usize)| {
                records.contains(place) && edited.get(*index).is_some_and(Message::is_recalled)
            };
            Entry::Forgotten(pairs().filter(is_gone).map(|(index, _)| index).collect())
        }
        // A result that the edit changed is not shortened, since the stored byte range no longer applies.
        Entry::Shortened(results) => {
            let shortening = |(index, place)| {
                let result = results.iter().find(|result| result.message == place)?;
                (edited.get(index) == stored.get(place))
                    .then(|| Shortening { message: index, ..result.clone() })
            };
            Entry::Shortened(pairs().filter_map(shortening).collect())
        }
        other => other.clone(),
    }
}

/// For each edited message, the index of the matching stored message. Context that the edit added maps to the
/// input, reply or result that follows it.
fn counterparts(stored: &History, edited: &History) -> Vec<usize> {
    let stored: Vec<_> = stored.iter().collect();
    let mut start = 0;
    let place_of = |message: &Message| {
        let context =
            || stored.iter().enumerate().skip(start).take_while(|(_, it)| it.is_context());
        let next = start + context().count();
        if !message.is_context() {
            start = next + 1;
            return next;
        }
        let same = context().find(|(_, it)| **it == message);
        let twin = same.or_else(|| context().find(|(_, it)| it.origin == message.origin));
        twin.map_or(next, |(place, _)| place)
    };
    edited.iter().map(place_of).collect()
}
