//! Turns any history into a conversation that providers accept.
//!
//! What is sent for an answered message depends only on what precedes it, until files have to make
//! room. A growing history therefore keeps its prefix, on which caches and reasoning blocks rely.

use std::{borrow::Cow, mem};

use eve_instr_model::{Attachment, Message, MessageRole, Part, Prompt};
use serde_json::value::RawValue;

use super::{
    calls::{Call, CallIds, IdRule},
    files::FilePlan,
    text::{add_paragraph, is_blank},
};
use crate::wire::{Authored, Slot, Wire};

/// Stands where a provider needs a message and history has none.
const NO_MESSAGE: &str = "(no message)";
const FILES_OF_RESULTS: &str = "(These files belong to the tool results above.)";

/// What an API asks of a conversation.
#[derive(Clone, Copy)]
pub(crate) struct Form {
    pub(crate) ids: IdRule,
    /// Whether a reply may come first, or follow another.
    pub(crate) reply_may_lead: bool,
    pub(crate) reply_may_end_in_thought: bool,
    pub(crate) input_may_follow_result: bool,
    pub(crate) results_hold_files: bool,
}

pub(crate) enum Entry<'a> {
    /// Has text or files.
    Input(Content<'a>),
    /// Has text or calls.
    Reply(Vec<Piece<'a>>),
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

    /// Its text, unless that is blank.
    pub(crate) fn words(&self) -> Option<&str> {
        Some(&*self.text).filter(|text| !is_blank(text))
    }
}

pub(crate) enum Piece<'a> {
    /// Never blank.
    Text(&'a str),
    Call(Call<'a>),
    Reasoning(Slot, &'a RawValue),
}

pub(crate) struct Conversation<'a> {
    pub(crate) entries: Vec<Entry<'a>>,
    /// How many replies lost reasoning.
    pub(crate) left_out_thinking: usize,
    /// Why a file of the newest input cannot be sent.
    pub(crate) refused_input: Option<String>,
}

impl<'a> Conversation<'a> {
    pub(crate) fn new(wire: &Wire, form: Form, prompt: &'a Prompt) -> Self {
        let mut writer = Writer {
            wire,
            form,
            prompt,
            ids: CallIds::new(form.ids),
            plan: FilePlan::new(wire, prompt),
            waiting_files: Vec::new(),
            entries: Vec::with_capacity(prompt.messages.len() + 2),
            left_out_thinking: 0,
        };
        for (index, message) in prompt.messages.iter().enumerate() {
            if message.role() != MessageRole::Tool {
                writer.add_waiting_files();
            }
            match message.role() {
                MessageRole::User => {
                    let files = message.attachments().enumerate();
                    writer.add_input(writer.content(index, message.text(), files));
                }
                MessageRole::Assistant => writer.add_reply(index, message),
                MessageRole::Tool => writer.add_results(index, message),
            }
        }
        writer.add_waiting_files();
        writer.ensure_input();
        let Writer { entries, left_out_thinking, plan, .. } = writer;
        Self { entries, left_out_thinking, refused_input: plan.refused_input }
    }
}

struct Writer<'a, 'w> {
    wire: &'w Wire,
    form: Form,
    prompt: &'a Prompt,
    ids: CallIds<'a>,
    plan: FilePlan,
    /// The files of results that cannot hold any. They follow a step's last result.
    waiting_files: Vec<&'a Attachment>,
    entries: Vec<Entry<'a>>,
    left_out_thinking: usize,
}

impl<'a> Writer<'a, '_> {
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
        if input.words().is_none() && input.files.is_empty() {
            return;
        }
        match self.entries.last_mut() {
            Some(Entry::Input(earlier)) if self.prompt.options.merge_user_messages => {
                add_paragraph(&mut earlier.text, &input.text);
                earlier.files.extend(input.files);
                return;
            }
            Some(Entry::Result { .. }) if !self.form.input_may_follow_result => {
                self.entries.push(Entry::Reply(vec![Piece::Text(NO_MESSAGE)]));
            }
            _ => {}
        }
        self.entries.push(Entry::Input(input));
    }

    fn ensure_input(&mut self) {
        if matches!(self.entries.last(), None | Some(Entry::Reply(_))) {
            self.entries.push(Entry::Input(Content::of(NO_MESSAGE)));
        }
    }

    fn add_results(&mut self, index: usize, message: &'a Message) {
        let mut positions = 0..;
        for part in &message.parts {
            let Part::ToolResult { call, output } = part else { continue };
            let files = output.attachments.iter().zip(&mut positions).map(|(file, at)| (at, file));
            let mut content = self.content(index, Cow::Borrowed(&output.text), files);
            if !self.form.results_hold_files {
                self.waiting_files.append(&mut content.files);
            }
            let id = self.ids.answer(call);
            self.entries.push(Entry::Result { id, content, is_error: output.is_error });
        }
    }

    fn add_waiting_files(&mut self) {
        if !self.waiting_files.is_empty() {
            let files = mem::take(&mut self.waiting_files);
            self.add_input(Content { text: FILES_OF_RESULTS.into(), files });
        }
    }

    fn add_reply(&mut self, index: usize, reply: &'a Message) {
        let mut pieces = Vec::with_capacity(reply.parts.len());
        let mut thoughts = 0;
        for part in &reply.parts {
            match part {
                Part::Text(text) if !is_blank(text) => pieces.push(Piece::Text(text)),
                Part::ToolCall(call) => pieces.push(Piece::Call(Call::new(call, &mut self.ids))),
                Part::Reasoning { block, prompt: after } => {
                    let Ok(it) = serde_json::from_str::<Authored<'_>>(block.as_str()) else {
                        thoughts += 1;
                        continue;
                    };
                    thoughts += usize::from(it.slot != Slot::Phase);
                    let is_own = it.api == self.wire.api && it.model == self.wire.model;
                    let follows_its_prompt = || {
                        index >= self.plan.changed_before
                            && *after == self.prompt.digest_before(index)
                    };
                    if is_own && (it.unbound || follows_its_prompt()) {
                        pieces.push(Piece::Reasoning(it.slot, it.block));
                    }
                }
                _ => {}
            }
        }
        let is_reasoning = |piece: &Piece<'_>| matches!(piece, Piece::Reasoning(..));
        // A reply that ran out of tokens can end in thought, or be nothing else.
        if !self.form.reply_may_end_in_thought || pieces.iter().all(is_reasoning) {
            while pieces.pop_if(|last| is_reasoning(last)).is_some() {}
        }
        let is_thought =
            |it: &&Piece<'_>| matches!(it, Piece::Reasoning(to, _) if *to != Slot::Phase);
        self.left_out_thinking += usize::from(pieces.iter().filter(is_thought).count() < thoughts);
        if !pieces.is_empty() {
            if !self.form.reply_may_lead {
                self.ensure_input();
            }
            self.entries.push(Entry::Reply(pieces));
        }
    }
}
