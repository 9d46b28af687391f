//! The page of a session. `js/data.d.ts` declares the shapes that the page holds.
//!
//! Each text is stored once. Histories form a tree, in which a call names only its newest message,
//! so the page grows with the journal and not with the sum of its prompts.

use std::{ops::ControlFlow, path::Path};

use eve_instr_loader::Inspection;
use eve_instr_model::{Message, Skill, Source, ToolSpec, memory::MemorySlot};
use eve_instr_runtime::{
    BreakCause, CallReport, Change, Error, MessageChanges, MessageTracker, PartKind, PastCall,
    Prompt, PromptPart, Session, SkillRequest, TranscriptEvent, providers::Prices,
};
use indexmap::IndexSet;
use serde::Serialize;
use serde_json::{Value, json};

use super::{render, shown_change};
use crate::{
    CallCost, Spending,
    replies::{TranscriptCall, note_reply},
};

const SCRIPTS: [&str; 5] = [
    include_str!("js/history.js"),
    include_str!("js/chart.js"),
    include_str!("js/call.js"),
    include_str!("js/search.js"),
    include_str!("js/session.js"),
];

/// An HTML page that charts the tokens of the session's calls by source, and shows each call's
/// prompt, its reply and what changed. It loads nothing, and holds all of the session's text.
pub async fn page(session: &Session) -> Result<String, Error> {
    page_with(session, &Prices::default(), None).await
}

/// Like [`page`], with your own `prices`. A journal does not record which files define static tools and
/// skills, so the page takes those file names from `agent`.
pub async fn page_with(
    session: &Session,
    prices: &Prices,
    agent: Option<&Inspection>,
) -> Result<String, Error> {
    let mut builder = PageBuilder { agent, ..PageBuilder::default() };
    let mut replies = Vec::new();
    let visited = session.visit_transcript(|item| {
        // Skip full tool results, which can be large. The page takes each result from the prompt instead.
        if !matches!(item.event, TranscriptEvent::ToolResult { .. }) {
            note_reply(&mut replies, item.event, item.state);
        }
    });
    visited.await?;
    let mut calls_by_reply = replies.into_iter().map(|reply| reply.calls);
    let visited = session.visit_calls(|report, given| {
        let cost = CallCost::of(prices, &report, &given);
        let is_reply = report.reply.is_some() && !report.is_summary;
        let mut denied =
            if is_reply { calls_by_reply.next().unwrap_or_default() } else { Vec::new() };
        denied.retain(|call| call.denial().is_some());
        builder.add(report, given, cost, denied);
        ControlFlow::Continue(())
    });
    visited.await?;
    let PageBuilder { spending, sources, parts, lists, messages, calls, .. } = builder;
    let data = json!({
        "session": session.id(),
        "turns": session.view().await?.turns,
        "totals": spending.totals,
        "price": spending.amount.price(),
        "notes": spending.notes(),
        "sources": Vec::from_iter(sources),
        "parts": Vec::from_iter(parts),
        "lists": Vec::from_iter(lists),
        "messages": Vec::from_iter(messages),
        "calls": calls,
    });
    Ok(render(include_str!("session.html"), include_str!("session.css"), &SCRIPTS, data))
}

/// A tool, a system entry or a message, which is stored once however many prompts have it.
#[derive(PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
struct PagePromptPart {
    kind: PartKind,
    /// Whether the agent put this message in history, as an instruction, a skill or a memory.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_context: bool,
    label: String,
    /// The index in `sources` of the source that this part counts toward.
    source: usize,
    tokens: u64,
    text: String,
}

/// The latest call that was not a summary. The next call reuses its unchanged parts.
#[derive(Default)]
struct PreviousCall {
    prompt: Prompt,
    /// The indexes in `lists` of the call's tools and system entries.
    lists: Option<(usize, usize)>,
    /// The call's messages, as indexes in the tree of messages.
    messages: Vec<usize>,
    /// The denials of the session so far, whose results may be in any later history.
    denials: Vec<TranscriptCall>,
}

/// Collects a session's calls, in order, into the page's data.
#[derive(Default)]
struct PageBuilder<'a> {
    agent: Option<&'a Inspection>,
    spending: Spending,
    sources: IndexSet<String>,
    parts: IndexSet<PagePromptPart>,
    /// Lists of tools, and of system entries, as indexes of `parts`.
    lists: IndexSet<Vec<usize>>,
    /// For each message, the index of the previous message and the message's own index in `parts`.
    messages: IndexSet<(Option<usize>, usize)>,
    calls: Vec<Value>,
    previous: PreviousCall,
    tracker: MessageTracker,
}

impl PageBuilder<'_> {
    fn add(
        &mut self,
        report: CallReport,
        given: PastCall,
        cost: CallCost,
        denials: Vec<TranscriptCall>,
    ) {
        let PastCall { prompt, window, .. } = given;
        self.spending.add(&report, &cost);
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
            _ => {
                let agent = self.agent;
                self.list(prompt.tools.specs().iter().map(|spec| tool_part(spec, agent)))
            }
        };
        let system = match previous.lists {
            Some((_, system)) if previous.prompt.system == prompt.system => system,
            _ => self.list(prompt.system.parts().iter().map(PromptPart::of_system)),
        };
        let (history, shared) = (&prompt.messages, report.shared_messages);
        let MessageChanges { added, removed, .. } = self.tracker.changes(&report, history);
        self.tracker.advance(&report, history);
        let removed = self.parts_at(&removed, &previous.messages);
        previous.messages.truncate(shared);
        let messages = history.iter_from(shared).zip(PromptPart::of_messages(history, shared));
        for (index, (message, part)) in (shared..).zip(messages) {
            let skill = SkillRequest::answered_at(history, index);
            let part = self.labelled(message, part, skill, &previous.denials);
            let part = self.part(part, PromptPart::is_context(history, index));
            let message = (previous.messages.last().copied(), part);
            previous.messages.push(self.messages.insert_full(message).0);
        }
        let added = self.parts_at(&added, &previous.messages);

        let causes = || report.breaks.iter().map(|cache_break| &cache_break.cause);
        let breaks = causes().map(|cause| (cause.to_string(), cause.advice()));
        let denied = denials.iter().filter_map(|it| {
            it.denial().map(|(by, note)| (format!("{by} denied {}", it.call.name), note))
        });
        let reply = report.reply.as_ref().map(|it| self.part(PromptPart::of_message(it), false));
        self.calls.push(json!({
            "turn": report.turn,
            "at": report.at,
            "model": report.model,
            "isSummary": report.is_summary,
            "isCopy": report.is_copy,
            "isAfterCompaction": causes().any(|cause| *cause == BreakCause::Compaction),
            "tokens": report.input_tokens(),
            "usage": report.usage,
            "price": cost.amount.price(),
            "window": window,
            "failure": report.failure,
            "denials": Vec::from_iter(denied),
            "prefixKept": report.prefix_kept,
            "breaks": Vec::from_iter(breaks),
            "changes": Vec::from_iter(changes.iter().map(shown_change)),
            "tools": tools,
            "system": system,
            "lastMessage": previous.messages.last(),
            "added": added,
            "removed": removed,
            "reply": reply,
        }));
        if !report.is_summary {
            previous.denials.extend(denials);
            self.previous = PreviousCall { prompt, lists: Some((tools, system)), ..previous };
        }
    }

    /// The indexes in `parts` of the messages at `places` in `history`.
    fn parts_at(&self, places: &[usize], history: &[usize]) -> Vec<usize> {
        places.iter().map(|place| self.messages[history[*place]].1).collect()
    }

    fn list(&mut self, parts: impl Iterator<Item = PromptPart>) -> usize {
        let list = parts.map(|part| self.part(part, false)).collect();
        self.lists.insert_full(list).0
    }

    /// The `part` of `message`, with a note that names the skill's file or who denied the tool call.
    fn labelled(
        &self,
        message: &Message,
        mut part: PromptPart,
        skill: Option<SkillRequest>,
        denials: &[TranscriptCall],
    ) -> PromptPart {
        if let Some((id, output)) = message.tool_result() {
            // Some servers reuse call ids, so also require that the result is an error.
            let denial = denials.iter().rfind(|it| output.is_error && it.call.id == id);
            let denial = denial.and_then(TranscriptCall::denial);
            part.notes.extend(denial.map(|(by, _)| format!("denied by {by}")));
        }
        if let Some(skill) = &skill {
            part.source.clone_from(&part.counts_as);
            part.notes.extend(self.agent.and_then(|agent| skill_file(skill, agent)));
        }
        part
    }

    fn part(&mut self, part: PromptPart, is_context: bool) -> usize {
        let (label, PromptPart { kind, tokens, text, counts_as, .. }) = (part.label(), part);
        let source = self.sources.insert_full(counts_as).0;
        self.parts.insert_full(PagePromptPart { kind, is_context, label, source, tokens, text }).0
    }
}

/// An `Inspection` has the loader's paths too, and unlike an `Agent` needs no engine.
fn tool_part(spec: &ToolSpec, agent: Option<&Inspection>) -> PromptPart {
    let of_static = || Some(&agent?.tools.iter().find(|tool| tool.name == spec.name)?.path);
    let of_memory = || {
        Some(&agent?.memory.iter().find(|it| MemorySlot::is_tool_of(&it.name, &spec.name))?.path)
    };
    let mut part = PromptPart::of_tool(spec);
    part.notes.extend(
        spec.source.as_ref().or_else(of_static).or_else(of_memory).map(ToString::to_string),
    );
    part
}

fn skill_file(request: &SkillRequest, agent: &Inspection) -> Option<String> {
    let of_static = agent.skills.iter().find(|skill| skill.name == request.name);
    // When a resolver returns a single skill, the skill is named after the resolver's file.
    let is_namesake =
        |file: &&Source| Path::new(file.as_str()).file_stem() == Some(request.name.as_ref());
    let of_dynamic = || agent.dynamic_skills.iter().find(is_namesake);
    let file = of_static.map(|skill| &skill.path).or_else(of_dynamic)?.as_str();
    let package = file.rsplit_once('/').filter(|(_, main)| Skill::supporting_path(main).is_none());
    Some(match (request.file(), package) {
        (Some(path), Some((folder, _))) => format!("{folder}/{path}"),
        (Some(path), None) => format!("{path} in {file}"),
        (None, _) => file.into(),
    })
}
