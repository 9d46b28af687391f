//! Staging the entries that take a session from its current state to a recorded call.
//!
//! A recording has only prompts and answers. Inputs, tool results and clears are inferred by comparing each
//! prompt with the state before it.

use std::{collections::HashMap, sync::Arc};

use eve_instr_model::{
    Digest, History, Message, MessageRole, Origin, Part, TurnId,
    journal::{
        Ending, Entry, HistoryEdit, RecordedAnswer, RecordedCall, RecordedFact, SummaryCall,
        ToolProgress, TurnStart,
    },
};

use crate::rules::{Draft, ToolCallStatus, decide, folds::shared_messages};

pub(super) fn call(draft: &mut Draft, call: &RecordedCall) {
    let RecordedCall { at, turn, model, prompt, .. } = call;
    let mut summary = None;
    if let Some(turn) = turn {
        finish_tools(draft, &prompt.messages);
        if draft.state().unended_turn().is_none_or(|open| open.start.id != *turn) {
            start_turn(draft, turn, &prompt.messages);
        }
        set_history(draft, &prompt.messages);
        decide::set_system(draft, prompt.system.parts().to_vec());
        if draft.state().prompt.tools.digest() != prompt.tools.digest() {
            draft.stage(Entry::Tools(prompt.tools.specs().clone()));
        }
        if draft.state().model.as_ref() != Some(model) {
            draft.stage(Entry::Model(model.clone()));
        }
    } else {
        summary = Some(Box::new(SummaryCall {
            model: (**model).clone(),
            messages: draft.state().history().len(),
            bytes: 0..0,
            earlier: None,
            options: prompt.options.clone(),
            recorded: Some(prompt.clone()),
        }));
    }
    let prompt = prompt.digest();
    draft.stage(Entry::Call { at: *at, prompt, reply_limit: None, window: None, summary });
}

pub(super) fn answer(draft: &mut Draft, call: &RecordedCall, answer: &RecordedAnswer) {
    match answer.clone() {
        RecordedAnswer::Failure(reason) => draft.stage(Entry::CallFailed(reason)),
        RecordedAnswer::Reply { message, usage, truncated } if call.turn.is_some() => {
            draft.stage(Entry::Replied { message, usage, truncated });
        }
        // Replace all of history. The next recorded prompt restores any messages that eve kept.
        RecordedAnswer::Reply { message, usage, .. } => {
            draft.stage(Entry::Summarized(usage));
            draft.stage(Entry::Compacted {
                replaced: draft.state().history().len(),
                summary: Message::new(Origin::Summary, message.text()),
                kept: Vec::new(),
                restore: false,
            });
        }
    }
}

/// Gives the latest reply's tool calls the results that `next` has for them.
fn finish_tools(draft: &mut Draft, next: &History) {
    let calls = draft.state().turn.as_ref().map(|turn| turn.calls.clone()).unwrap_or_default();
    for open in calls.into_iter().filter(|open| open.status == ToolCallStatus::Proposed) {
        let mut results = next.iter().rev().filter_map(Message::tool_result);
        if let Some((id, output)) = results.find(|(id, _)| *id == open.call.id) {
            draft.advance_tool(id, ToolProgress::Finished(output.clone()));
        }
    }
}

fn start_turn(draft: &mut Draft, id: &TurnId, next: &History) {
    if draft.state().unended_turn().is_some() {
        draft.stage(Entry::TurnEnded(Ending::Closed));
    }
    let has_past = |history: &History| {
        history.iter().any(|it| it.role() == MessageRole::Assistant || it.origin == Origin::Summary)
    };
    if has_past(draft.state().history()) && !has_past(next) {
        draft.stage(Entry::Cleared { restore: false });
    }
    // A turn that eve started itself, for example to deliver a task's result, has no input.
    let mut unanswered = next.iter().rev().take_while(|it| it.role() != MessageRole::Assistant);
    let input = unanswered.find(|message| matches!(message.origin, Origin::Delivery { .. }));
    let texts = input.iter().flat_map(|input| &input.parts).filter_map(|part| match part {
        Part::Text(text) => Some(&**text),
        _ => None,
    });
    let text = texts.collect::<Vec<_>>().join("\n").into();
    let attachments = input.into_iter().flat_map(Message::attachments).cloned().collect();
    let start = TurnStart { attachments, ..TurnStart::new(id.clone(), text) };
    draft.stage(Entry::TurnStarted(Arc::new(start)));
}

/// Stages edits that turn the history into `next`, reusing the messages that are already stored.
fn set_history(draft: &mut Draft, next: &History) {
    let (history, turn) = (draft.state().history(), draft.state().turns);
    let shared = shared_messages(history, next);
    if (shared, shared) == (history.len(), next.len()) {
        return;
    }
    let old = digests_from(history, shared);
    let indexes: HashMap<_, _> = old.iter().zip(shared..).collect();
    let last_reply = next.iter().rposition(|message| message.role() == MessageRole::Assistant);
    let mut rest = Vec::new();
    for (digest, position) in digests_from(next, shared).iter().zip(shared..) {
        match (rest.last_mut(), indexes.get(digest), next.get(position)) {
            (Some(HistoryEdit::Keep(run)), ..) if old.get(run.end - shared) == Some(digest) => {
                run.end += 1;
            }
            (_, Some(&index), _) => rest.push(HistoryEdit::Keep(index..index + 1)),
            (_, None, message) => rest.extend(message.map(|message| {
                let origin = match &message.origin {
                    Origin::Delivery { .. } if Some(position) < last_reply => Origin::ImportedInput,
                    Origin::Delivery { .. } => Origin::Delivery { turn },
                    other => other.clone(),
                };
                HistoryEdit::Add(Message { origin, parts: message.parts.clone() })
            })),
        }
    }
    draft.stage(Entry::Recorded(RecordedFact::History { shared, rest }));
}

/// One digest for each message from index `first` on, covering only the content that a model sees.
fn digests_from(history: &History, first: usize) -> Vec<Digest> {
    let digest = |message: &Message| History::from_iter([message.clone()]).digest();
    history.iter_from(first).map(digest).collect()
}
