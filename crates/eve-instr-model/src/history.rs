//! A persistent list of messages, with a running token estimate and digest.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Digest, Hasher, Message, Part, tokens::estimate_fields};

/// Messages, oldest first.
///
/// Cloning costs the same at any length, and a clone is not affected by later changes.
#[derive(Clone, Default)]
pub struct History(Arc<imbl::Vector<Arc<HistoryItem>>>);

/// A message, with the running totals of the history up to and including that message.
struct HistoryItem {
    message: Message,
    digest: Digest,
    tokens: u64,
    opaque_tokens: u64,
    /// The index of the newest message that a memory recalled.
    last_recalled: Option<usize>,
}

impl History {
    /// How many messages there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the history has no messages.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The message at `index`.
    pub fn get(&self, index: usize) -> Option<&Message> {
        self.0.get(index).map(|link| &link.message)
    }

    /// The newest message.
    pub fn last(&self) -> Option<&Message> {
        self.0.back().map(|link| &link.message)
    }

    /// The messages, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Message> + ExactSizeIterator {
        self.0.iter().map(|link| &link.message)
    }

    /// The messages from the index `first` on, without scanning earlier messages.
    pub fn iter_from(&self, first: usize) -> impl Iterator<Item = &Message> + Clone {
        (first..self.len()).filter_map(|index| self.get(index))
    }

    /// The recalled memory records with their indexes, newest first, without scanning other messages.
    pub fn recalled(&self) -> impl Iterator<Item = (usize, &Message)> {
        let before = |count: &usize| self.link_before(*count)?.last_recalled;
        let indexes = std::iter::successors(before(&self.len()), before);
        indexes.filter_map(|index| Some((index, self.get(index)?)))
    }

    /// The index of the newest message, or of the first of the recalled records directly before it.
    pub fn start_of_last(&self) -> usize {
        let records = self.iter().rev().skip(1).take_while(|it| it.is_recalled()).count();
        self.len().saturating_sub(1 + records)
    }

    /// Adds a message at the end.
    pub fn push(&mut self, message: Message) {
        let mut hasher = Hasher::default();
        hasher.field(self.digest()).field(message.role().as_str());
        let (mut tokens, mut opaque_tokens) = (self.tokens(), self.opaque_tokens());
        for part in &message.parts {
            let (kind, fields): (_, &[&str]) = match part {
                Part::Text(text) => ("text", &[text]),
                Part::ToolCall(call) => ("call", &[&call.id, &call.name, &call.arguments]),
                Part::ToolResult { call, output } => {
                    (if output.is_error { "error" } else { "result" }, &[call, &output.text])
                }
                Part::Reasoning { block, .. } => {
                    hasher.field("reasoning").field(block.as_str());
                    // Much of a block is its signature, which the model does not read.
                    let size = block.as_str().len() as u64 / 4;
                    (tokens, opaque_tokens) = (tokens + size, opaque_tokens + size);
                    continue;
                }
                Part::Attachment(_) => continue,
            };
            hasher.field(kind);
            for field in fields {
                hasher.field(field);
            }
            tokens += estimate_fields(fields);
        }
        for attachment in message.attachments() {
            hasher.field("attachment").field(attachment.name()).field(attachment.digest);
            tokens += attachment.tokens();
            opaque_tokens += attachment.tokens();
        }
        let last_recalled = match message.is_recalled() {
            true => Some(self.len()),
            false => self.0.back().and_then(|link| link.last_recalled),
        };
        let link =
            HistoryItem { message, digest: hasher.finish(), tokens, opaque_tokens, last_recalled };
        Arc::make_mut(&mut self.0).push_back(Arc::new(link));
    }

    /// Removes the newest message.
    pub fn pop(&mut self) -> Option<Message> {
        Arc::make_mut(&mut self.0).pop_back().map(|link| link.message.clone())
    }

    /// Removes the messages from `index` on, and returns them.
    pub fn split_off(&mut self, index: usize) -> Vec<Message> {
        let mut removed: Vec<_> = (index..self.len()).filter_map(|_| self.pop()).collect();
        removed.reverse();
        removed
    }

    /// The estimated tokens of all messages.
    pub fn tokens(&self) -> u64 {
        self.0.back().map_or(0, |link| link.tokens)
    }

    /// The part of [`tokens`](Self::tokens) that is for reasoning and attachments, which a provider
    /// may count quite differently or not at all.
    pub fn opaque_tokens(&self) -> u64 {
        self.0.back().map_or(0, |link| link.opaque_tokens)
    }

    /// The estimated tokens of the message at `index`.
    pub fn tokens_at(&self, index: usize) -> u64 {
        self.tokens_before(index.saturating_add(1)) - self.tokens_before(index)
    }

    /// The estimated tokens of the first `count` messages.
    pub fn tokens_before(&self, count: usize) -> u64 {
        self.link_before(count).map_or(0, |link| link.tokens)
    }

    /// A digest of what a model reads in all messages.
    pub fn digest(&self) -> Digest {
        self.digest_before(self.len())
    }

    /// A digest of what a model reads in the first `count` messages. Origins are not part of it.
    pub fn digest_before(&self, count: usize) -> Digest {
        self.link_before(count).map(|link| link.digest).unwrap_or_default()
    }

    fn link_before(&self, count: usize) -> Option<&Arc<HistoryItem>> {
        if count >= self.len() { self.0.back() } else { self.0.get(count.checked_sub(1)?) }
    }
}

impl Extend<Message> for History {
    fn extend<I: IntoIterator<Item = Message>>(&mut self, messages: I) {
        messages.into_iter().for_each(|message| self.push(message));
    }
}

impl FromIterator<Message> for History {
    fn from_iter<I: IntoIterator<Item = Message>>(messages: I) -> Self {
        let mut history = Self::default();
        history.extend(messages);
        history
    }
}

impl PartialEq for History {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl fmt::Debug for History {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

impl Serialize for History {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for History {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<Message>::deserialize(deserializer).map(Self::from_iter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Origin;

    fn history(texts: &[&str]) -> History {
        texts.iter().map(|text| Message::new(Origin::Summary, *text)).collect()
    }

    #[test]
    fn a_clone_keeps_what_it_saw() {
        let mut changing = history(&["a", "b"]);
        let seen = changing.clone();
        changing.pop();
        changing.push(Message::new(Origin::Summary, "c"));
        assert_eq!((seen, changing), (history(&["a", "b"]), history(&["a", "c"])));
    }

    #[test]
    fn records_are_found_wherever_they_stand() {
        let record = Message::new(Origin::Memory { slot: "notes".into(), id: None }, "tea");
        let other = Message::new(Origin::Summary, "a");
        let mut history: History =
            [&record, &other, &other, &record, &record, &other].into_iter().cloned().collect();
        let indexes = |history: &History| Vec::from_iter(history.recalled().map(|(at, _)| at));
        assert_eq!(indexes(&history), [4, 3, 0]);
        history.split_off(3);
        assert_eq!(indexes(&history), [0]);
        assert!(indexes(&History::default()).is_empty());
    }

    #[test]
    fn running_totals_describe_prefixes() {
        let (long, short) = (history(&["ab", "c", "d"]), history(&["ab", "c"]));
        assert_eq!(long.digest_before(2), short.digest_before(2));
        assert_eq!(long.tokens_before(2), short.tokens());
        assert_ne!(long.digest_before(3), short.digest_before(2));
        assert_ne!(short.digest_before(2), history(&["a", "bc"]).digest_before(2));
    }
}
