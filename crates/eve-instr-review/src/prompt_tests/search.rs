//! Searches successive prompts for a text, without scanning the same messages twice.

use std::collections::HashMap;

use eve_instr_model::Digest;
use eve_instr_runtime::{Prompt, PromptPart};

use crate::prompt_parts::fixed_parts;

/// For each search text, the history that has been searched so far, and any match.
#[derive(Default)]
pub(super) struct TextSearches<'a>(HashMap<&'a str, SearchedHistory>);

#[derive(Default)]
struct SearchedHistory {
    messages: usize,
    digest: Digest,
    found: Option<PromptPart>,
}

impl<'a> TextSearches<'a> {
    /// A tool, a part of system text or a message that has `text`.
    pub(super) fn part_with(&mut self, prompt: &Prompt, text: &'a str) -> Option<PromptPart> {
        let has_text = |part: &PromptPart| part.text.replace("\r\n", "\n").contains(text);
        fixed_parts(prompt).find(has_text).or_else(|| {
            let searched = self.0.entry(text).or_default();
            // Search backwards, since a step usually checks for text in its own messages.
            let unread = searched.unread_in(prompt).rev();
            let mut parts =
                unread.filter_map(|index| prompt.messages.get(index)).map(PromptPart::of_message);
            searched.found = searched.found.take().or_else(|| parts.find(has_text));
            searched.found.clone()
        })
    }
}

impl SearchedHistory {
    /// Returns the indexes of the messages in `prompt` that are not yet searched, and marks them as searched.
    fn unread_in(&mut self, Prompt { messages, .. }: &Prompt) -> std::ops::Range<usize> {
        if messages.digest_before(self.messages) != self.digest {
            *self = Self::default();
        }
        self.digest = messages.digest();
        std::mem::replace(&mut self.messages, messages.len())..messages.len()
    }
}

#[cfg(test)]
mod tests {
    use eve_instr_model::{Message, Origin};

    use super::*;

    fn prompt(texts: &[&str]) -> Prompt {
        let messages = texts.iter().map(|text| Message::new(Origin::Summary, *text)).collect();
        Prompt { messages, ..Prompt::default() }
    }

    #[test]
    fn only_new_messages_are_read_until_history_is_rewritten() {
        let mut searched = SearchedHistory::default();
        let histories = [&["a", "b"][..], &["a", "b", "c"], &["a", "b"], &["a", "x", "c"]];
        let unread = histories.map(|texts| searched.unread_in(&prompt(texts)));
        assert_eq!(unread, [0..2, 2..3, 0..2, 0..3]);
    }

    #[test]
    fn a_text_is_found_for_as_long_as_history_has_it() {
        let mut searches = TextSearches::default();
        let histories = [&["a"][..], &["a", "b"], &["a", "b", "c"], &["c"], &["b"]];
        let found = histories.map(|texts| searches.part_with(&prompt(texts), "b").is_some());
        assert_eq!(found, [false, true, true, false, true]);
    }
}
