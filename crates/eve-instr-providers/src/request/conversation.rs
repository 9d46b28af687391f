//! Turns any history into a conversation that providers accept.
//!
//! An answered message's encoding depends only on earlier messages, until newer files evict its files.
//! So a growing history keeps the same prefix, which prompt caches and reasoning signatures need.

use std::{borrow::Cow, mem};

use eve_instr_model::{Attachment, Message, MessageRole, Part, Prompt, is_blank};
use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    calls::{CallIdAllocator, CallIdRule, RequestToolCall},
    files::FileSelection,
    text::add_paragraph,
};
use crate::dialect::{Dialect, ReasoningSlot, StoredReasoning};

/// The filler for a place where a provider needs a message and history has none.
const NO_MESSAGE: &str = "(no message)";
const FILES_OF_RESULTS: &str = "(These files belong to the tool results above.)";

/// The rules that an API sets for the order and content of messages.
#[derive(Clone, Copy)]
pub(crate) struct ConversationRules {
    pub(crate) ids: CallIdRule,
    /// Whether a reply may be the first message, or directly follow another reply.
    pub(crate) reply_may_lead: bool,
    pub(crate) reply_may_end_in_reasoning: bool,
    pub(crate) input_may_follow_result: bool,
    pub(crate) results_hold_files: bool,
}

/// A message of a request, in a form that all protocols share.
pub(crate) enum RequestMessage<'a> {
    /// A user message, with text, files or both.
    Input(Content<'a>),
    /// An assistant message, with at least one text or tool call.
    Reply(Vec<ReplyPart<'a>>),
    Result {
        id: Cow<'a, str>,
        content: Content<'a>,
        is_error: bool,
    },
}

pub(crate) struct Content<'a> {
    pub(crate) text: Cow<'a, str>,
    pub(crate) files: Vec<&'a Attachment>,
}

impl<'a> Content<'a> {
    fn of(text: impl Into<Cow<'a, str>>) -> Self {
        Self { text: text.into(), files: Vec::new() }
    }

    /// The text, or `None` if it is blank.
    pub(crate) fn nonblank_text(&self) -> Option<&str> {
        Some(&*self.text).filter(|text| !is_blank(text))
    }

    /// The files and then the text, each in a protocol's own form.
    pub(crate) fn parts<P>(
        &'a self,
        file: impl Fn(&'a Attachment) -> P,
        text: impl FnOnce(&'a str) -> P,
    ) -> impl Iterator<Item = P> {
        self.files.iter().copied().map(file).chain(self.nonblank_text().map(text))
    }
}

/// Content as every protocol takes it: a bare string, or a list of that protocol's parts.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum WireContent<'a, P> {
    Text(&'a str),
    Parts(Vec<P>),
}

pub(crate) enum ReplyPart<'a> {
    /// Never blank.
    Text(&'a str),
    Call(RequestToolCall<'a>),
    Reasoning(ReasoningSlot, &'a RawValue),
}

pub(crate) struct Conversation<'a> {
    pub(crate) entries: Vec<RequestMessage<'a>>,
    /// How many replies have reasoning that the request leaves out.
    pub(crate) left_out_thinking: usize,
    pub(crate) plan: FileSelection,
    dialect: &'a Dialect,
    rules: ConversationRules,
    prompt: &'a Prompt,
    ids: CallIdAllocator<'a>,
    /// Files of tool results, for an API whose results hold only text. The files are sent in a user
    /// message after the step's last result.
    waiting_files: Vec<&'a Attachment>,
}

impl<'a> Conversation<'a> {
    pub(crate) fn new(dialect: &'a Dialect, rules: ConversationRules, prompt: &'a Prompt) -> Self {
        let mut builder = Self {
            dialect,
            rules,
            prompt,
            ids: CallIdAllocator::new(rules.ids),
            plan: FileSelection::new(dialect, prompt),
            waiting_files: Vec::new(),
            entries: Vec::with_capacity(prompt.messages.len() + 2),
            left_out_thinking: 0,
        };
        for (index, message) in prompt.messages.iter().enumerate() {
            if message.role() != MessageRole::Tool {
                builder.add_waiting_files();
            }
            match message.role() {
                MessageRole::User => {
                    let files = message.attachments().enumerate();
                    builder.add_input(builder.content(index, message.text(), files));
                }
                MessageRole::Assistant => builder.add_reply(index, message),
                MessageRole::Tool => builder.add_results(index, message),
            }
        }
        builder.add_waiting_files();
        builder.ensure_input();
        builder
    }

    fn content(
        &self,
        index: usize,
        text: Cow<'a, str>,
        files: impl Iterator<Item = (usize, &'a Attachment)>,
    ) -> Content<'a> {
        let mut content = Content::of(text);
        for (position, file) in files {
            match self.plan.note((index, position), file) {
                Some(note) => add_paragraph(&mut content.text, &note),
                None => content.files.push(file),
            }
        }
        content
    }

    fn add_input(&mut self, input: Content<'a>) {
        if input.nonblank_text().is_none() && input.files.is_empty() {
            return;
        }
        match self.entries.last_mut() {
            Some(RequestMessage::Input(earlier)) if self.prompt.options.merge_user_messages => {
                add_paragraph(&mut earlier.text, &input.text);
                earlier.files.extend(input.files);
                return;
            }
            Some(RequestMessage::Result { .. }) if !self.rules.input_may_follow_result => {
                self.entries.push(RequestMessage::Reply(vec![ReplyPart::Text(NO_MESSAGE)]));
            }
            _ => {}
        }
        self.entries.push(RequestMessage::Input(input));
    }

    fn ensure_input(&mut self) {
        if matches!(self.entries.last(), None | Some(RequestMessage::Reply(_))) {
            self.entries.push(RequestMessage::Input(Content::of(NO_MESSAGE)));
        }
    }

    fn add_results(&mut self, index: usize, message: &'a Message) {
        let mut positions = 0..;
        for part in &message.parts {
            let Part::ToolResult { call, output } = part else { continue };
            let files = output.attachments.iter().zip(&mut positions).map(|(file, at)| (at, file));
            let mut content = self.content(index, Cow::Borrowed(&output.text), files);
            if !self.rules.results_hold_files {
                self.waiting_files.append(&mut content.files);
            }
            let id = self.ids.for_result(call);
            self.entries.push(RequestMessage::Result { id, content, is_error: output.is_error });
        }
    }

    fn add_waiting_files(&mut self) {
        if !self.waiting_files.is_empty() {
            let files = mem::take(&mut self.waiting_files);
            self.add_input(Content { text: FILES_OF_RESULTS.into(), files });
        }
    }

    fn add_reply(&mut self, index: usize, reply: &'a Message) {
        let mut parts = Vec::with_capacity(reply.parts.len());
        let mut thoughts = 0;
        for part in &reply.parts {
            match part {
                Part::Text(text) if !is_blank(text) => parts.push(ReplyPart::Text(text)),
                Part::ToolCall(call) => {
                    parts.push(ReplyPart::Call(RequestToolCall::new(call, &mut self.ids)))
                }
                Part::Reasoning { block, prompt: after } => {
                    let Ok(it) = serde_json::from_str::<StoredReasoning<'_>>(block.as_str()) else {
                        thoughts += 1;
                        continue;
                    };
                    thoughts += usize::from(it.slot != ReasoningSlot::Phase);
                    let is_own = it.api == self.dialect.api && it.model == self.dialect.model;
                    let follows_its_prompt = || {
                        index >= self.plan.changed_before
                            && *after == self.prompt.digest_before(index)
                    };
                    if is_own && (it.unbound || follows_its_prompt()) {
                        parts.push(ReplyPart::Reasoning(it.slot, it.block));
                    }
                }
                _ => {}
            }
        }
        let is_reasoning = |part: &ReplyPart<'_>| matches!(part, ReplyPart::Reasoning(..));
        // A reply that ran out of tokens can end in reasoning, or hold nothing but reasoning.
        if !self.rules.reply_may_end_in_reasoning || parts.iter().all(is_reasoning) {
            while parts.pop_if(|last| is_reasoning(last)).is_some() {}
        }
        let is_thought = |part: &&ReplyPart<'_>| match part {
            ReplyPart::Reasoning(slot, _) => *slot != ReasoningSlot::Phase,
            _ => false,
        };
        self.left_out_thinking += usize::from(parts.iter().filter(is_thought).count() < thoughts);
        if !parts.is_empty() {
            if !self.rules.reply_may_lead {
                self.ensure_input();
            }
            self.entries.push(RequestMessage::Reply(parts));
        }
    }
}
