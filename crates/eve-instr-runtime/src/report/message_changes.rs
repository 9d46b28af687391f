//! The messages that a call adds to the history of the call before, and those that it removes.

use std::collections::HashMap;

use eve_instr_model::{History, Message};

use super::parts::PromptPart;
use crate::CallReport;

/// How a call's history differs from the previous call's. A message that only moved is in neither list.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct MessageChanges {
    /// Indexes in the later history, in order.
    pub added: Vec<usize>,
    /// Indexes in the earlier history, in order.
    pub removed: Vec<usize>,
}

/// Follows a session's calls in order, and compares each with the ordinary call before it.
#[derive(Debug, Clone, Default)]
pub struct MessageTracker {
    history: History,
    reply: Option<Message>,
}

impl MessageTracker {
    /// The changes in the `history` of `call`. A summary's prompt stands alone, so all of it is added.
    pub fn changes(&self, call: &CallReport, history: &History) -> MessageChanges {
        let earlier = if call.is_summary { &Self::default() } else { self };
        MessageChanges::between(
            &earlier.history,
            earlier.reply.as_ref(),
            history,
            call.shared_messages,
        )
    }

    /// Moves past `call`.
    pub fn advance(&mut self, call: &CallReport, history: &History) {
        if !call.is_summary {
            *self = Self { history: history.clone(), reply: call.reply.clone() };
        }
    }
}

impl MessageChanges {
    /// Compares `later` with `earlier`, to which the model gave `reply`. Their first `shared` messages are
    /// the same.
    fn between(earlier: &History, reply: Option<&Message>, later: &History, shared: usize) -> Self {
        Self::matching(earlier, later, shared, |parts| {
            let Some(reply) = reply.map(PromptPart::of_message) else { return Some(later.len()) };
            parts.iter().rfind(|(_, part)| *part == reply).map(|(index, _)| *index)
        })
    }

    /// Pairs the messages after the first `shared`. From the index that `first_new` gives, each message is
    /// new, even if the same words were said earlier. With no index, as when the previous reply has been
    /// cleared or summarised too, only context can have stayed.
    pub(super) fn matching(
        earlier: &History,
        later: &History,
        shared: usize,
        first_new: impl FnOnce(&[(usize, PromptPart)]) -> Option<usize>,
    ) -> Self {
        let mut unmatched = HashMap::<_, Vec<_>>::new();
        for (index, part) in (shared..).zip(PromptPart::of_messages(earlier, shared)) {
            unmatched.entry(part).or_default().push(index);
        }
        if unmatched.is_empty() {
            return Self { added: (shared..later.len()).collect(), removed: Vec::new() };
        }
        let parts: Vec<_> = (shared..).zip(PromptPart::of_messages(later, shared)).collect();
        let first_new = first_new(&parts);
        let mut added = Vec::new();
        for (index, part) in parts {
            let may_have_stayed =
                first_new.map_or_else(|| PromptPart::is_context(later, index), |new| index < new);
            if !may_have_stayed || unmatched.get_mut(&part).and_then(Vec::pop).is_none() {
                added.push(index);
            }
        }
        let mut removed: Vec<_> = unmatched.into_values().flatten().collect();
        removed.sort_unstable();
        Self { added, removed }
    }
}

#[cfg(test)]
mod tests {
    use eve_instr_model::Origin;

    use super::*;

    #[test]
    fn a_summary_is_added_and_a_message_that_moved_is_not() {
        let input = |text: &str| Message::new(Origin::ImportedInput, text);
        let (reply, summary) =
            (Message::new(Origin::Model, "ok"), Message::new(Origin::Summary, "So far"));
        let earlier = History::from_iter([input("a"), reply.clone(), input("b")]);
        let later = History::from_iter([summary, input("b"), reply.clone(), input("a")]);
        let changes = MessageChanges::between(&earlier, Some(&reply), &later, 0);
        assert_eq!((changes.added, changes.removed), (vec![0, 2, 3], vec![0, 1]));
    }
}
