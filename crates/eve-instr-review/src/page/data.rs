//! A session as its page holds it. `js/data.d.ts` declares the same shapes.
//!
//! Each text is stored once. Histories form a tree, in which a call names only its newest message,
//! so the page grows with the journal and not with the sum of its prompts.

use std::{collections::HashMap, hash::Hash};

use eve_instr_model::{SessionId, Timestamp, Usage, escape_for_terminal};
use eve_instr_runtime::{
    BreakCause, CallReport, Change, ChangeKind, PartKind, PastCall, Prompt, PromptPart, Totals,
};
use serde::Serialize;

use crate::{Line, text_diff};

/// All the data that the page's scripts read.
#[derive(Serialize)]
pub(super) struct Page {
    session: String,
    totals: Totals,
    sources: Vec<String>,
    parts: Vec<Part>,
    /// Lists of tools, and of system entries, as indexes of `parts`.
    lists: Vec<Vec<usize>>,
    /// For each message, the index of the previous message and the message's own index in `parts`.
    messages: Vec<(Option<usize>, usize)>,
    calls: Vec<Call>,
}

/// A tool, a system entry or a message, which is stored once however many prompts have it.
#[derive(PartialEq, Eq, Hash, Serialize)]
struct Part {
    kind: PartKind,
    label: String,
    /// The index in `sources` of the source that this part counts toward.
    source: usize,
    tokens: u64,
    text: String,
}

/// One model call, whose prompt is given as indexes.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Call {
    turn: u64,
    at: Timestamp,
    model: String,
    is_summary: bool,
    is_copy: bool,
    is_after_compaction: bool,
    usage: Option<Usage>,
    window: Option<u64>,
    failure: Option<String>,
    prefix_kept: Option<f64>,
    /// The cause of each cache break, with advice.
    breaks: Vec<(String, &'static str)>,
    changes: Vec<ShownChange>,
    tools: usize,
    system: usize,
    last_message: Option<usize>,
    shared_messages: usize,
    reply: Option<usize>,
}

/// A change to tools or system text, with its lines already diffed.
#[derive(Serialize)]
struct ShownChange {
    kind: ChangeKind,
    source: String,
    verb: &'static str,
    lines: Vec<Line>,
}

/// The latest call that was not a summary. The next call reuses its unchanged parts.
#[derive(Default)]
struct PreviousCall {
    prompt: Prompt,
    /// The indexes in `lists` of the call's tools and system entries.
    lists: Option<(usize, usize)>,
    /// The call's messages, as indexes in the tree of messages.
    messages: Vec<usize>,
}

/// Collects a session's calls, in order, into a [`Page`].
#[derive(Default)]
pub(super) struct PageBuilder {
    totals: Totals,
    sources: Interner<String>,
    parts: Interner<Part>,
    lists: Interner<Vec<usize>>,
    messages: Interner<(Option<usize>, usize)>,
    calls: Vec<Call>,
    previous: PreviousCall,
}

impl PageBuilder {
    pub(super) fn add(&mut self, report: CallReport, PastCall { prompt, window, .. }: PastCall) {
        self.totals.add(&report);
        let mut previous = if report.is_summary {
            PreviousCall::default()
        } else {
            std::mem::take(&mut self.previous)
        };
        let changes = match previous.lists {
            Some(_) => Change::between(&previous.prompt, &prompt),
            None => Vec::new(),
        };
        let tools = match previous.lists {
            Some((tools, _)) if previous.prompt.tools.digest() == prompt.tools.digest() => tools,
            _ => self.list(prompt.tools.specs().iter().map(PromptPart::of_tool)),
        };
        let system = match previous.lists {
            Some((_, system)) if previous.prompt.system == prompt.system => system,
            _ => self.list(prompt.system.parts().iter().map(PromptPart::of_system)),
        };
        previous.messages.truncate(report.shared_messages);
        for part in PromptPart::of_messages(&prompt.messages, report.shared_messages) {
            let message = (previous.messages.last().copied(), self.part(part));
            previous.messages.push(self.messages.index_of(message));
        }

        let causes = || report.breaks.iter().map(|cache_break| &cache_break.cause);
        let call = Call {
            turn: report.turn,
            at: report.at,
            model: escape_for_terminal(&report.model),
            is_summary: report.is_summary,
            is_copy: report.is_copy,
            is_after_compaction: causes().any(|cause| *cause == BreakCause::Compaction),
            usage: report.usage,
            window,
            failure: report.failure.as_deref().map(escape_for_terminal),
            prefix_kept: report.prefix_kept,
            breaks: causes()
                .map(|cause| (escape_for_terminal(&cause.to_string()), cause.advice()))
                .collect(),
            changes: changes.iter().map(ShownChange::of).collect(),
            tools,
            system,
            last_message: previous.messages.last().copied(),
            shared_messages: report.shared_messages,
            reply: report.reply.as_ref().map(|reply| self.part(PromptPart::of_message(reply))),
        };
        self.calls.push(call);
        if !report.is_summary {
            self.previous = PreviousCall { prompt, lists: Some((tools, system)), ..previous };
        }
    }

    pub(super) fn finish(self, session: &SessionId) -> Page {
        Page {
            session: escape_for_terminal(session.as_str()),
            totals: self.totals,
            sources: self.sources.into_values(),
            parts: self.parts.into_values(),
            lists: self.lists.into_values(),
            messages: self.messages.into_values(),
            calls: self.calls,
        }
    }

    fn list(&mut self, parts: impl Iterator<Item = PromptPart>) -> usize {
        let list = parts.map(|part| self.part(part)).collect();
        self.lists.index_of(list)
    }

    fn part(&mut self, part: PromptPart) -> usize {
        let source = self.sources.index_of(escape_for_terminal(&part.counts_as));
        let (label, text) = (escape_for_terminal(&part.label()), escape_for_terminal(&part.text));
        self.parts.index_of(Part { kind: part.kind, label, source, tokens: part.tokens, text })
    }
}

impl ShownChange {
    fn of(change: &Change) -> Self {
        let [before, after] = [&change.before, &change.after]
            .map(|text| escape_for_terminal(text.as_deref().unwrap_or("")));
        let lines = text_diff(&before, &after);
        Self {
            kind: change.kind,
            source: escape_for_terminal(&change.source),
            verb: change.verb(),
            lines,
        }
    }
}

/// Gives each distinct value an index, in order of first use.
struct Interner<T>(HashMap<T, usize>);

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T: Eq + Hash> Interner<T> {
    fn index_of(&mut self, value: T) -> usize {
        let next = self.0.len();
        *self.0.entry(value).or_insert(next)
    }

    fn into_values(self) -> Vec<T> {
        let mut values = Vec::from_iter(self.0);
        values.sort_by_key(|(_, index)| *index);
        values.into_iter().map(|(value, _)| value).collect()
    }
}
