//! Staging the outcome of a model call: a reply that may join history, or a failure.

use std::collections::HashSet;

use eve_instr_model::{
    CallOptions, FailureKind, Hasher, Message, ModelError, Origin, Part, Reply, ToolCall, Usage,
    journal::{Ending, Entry, Shortening, TurnStart},
    limits::{REPLY_BYTES, REPLY_TOOL_CALLS},
};
use eve_instr_schema::Schema;
use serde::de::IgnoredAny;

use super::{CallRules, Draft, LocalTurnProgress, State, Toolbox, review, window};
use crate::{FinalReply, Warning};

/// A call id is not reused within this many messages. Some servers restart their numbering in each reply, and
/// a repeated approval must not match a later call.
const RECENT_MESSAGES: usize = 2 * REPLY_TOOL_CALLS;
const CUT_OFF: &str = "the reply reached its length limit before the arguments were complete. \
    Call again with shorter arguments, or split the work over several calls.";

/// The decision to retry a failed call, now that its prompt or its options have changed.
#[derive(Default)]
pub(crate) struct Retry {
    pub(crate) warning: Option<Warning>,
    /// The results to shorten first.
    pub(crate) shortened: Vec<Shortening>,
}

/// Validates `reply` and adds it to history. A reply with no tool calls completes the turn.
pub(crate) fn accept(
    draft: &mut Draft,
    origin: Origin,
    reply: Reply,
    tools: &Toolbox,
    rules: &CallRules,
    progress: &mut LocalTurnProgress,
) -> Result<Vec<Warning>, ModelError> {
    let Reply { parts, usage, retry_usage, truncated } = reply;
    record_waste(draft, retry_usage);
    let bad_reply = |why| {
        let mut failure = ModelError::new(FailureKind::BadReply, why);
        failure.usage = usage;
        failure
    };
    let mut message = Message { origin, parts };
    check_size(&message).map_err(bad_reply)?;
    let is_cut_off = truncated && message.tool_calls().last().is_some_and(is_incomplete);
    repair_calls(&mut message, draft.state(), tools);
    repair_text(&mut message, &draft.state().prompt.options);
    let last_call = message.tool_calls().last().cloned();
    if last_call.is_none() && message.origin == Origin::Model {
        check_reply_schema(draft.state(), &message.text()).map_err(bad_reply)?;
    }

    draft.stage(Entry::Replied { message, usage, truncated });
    progress.is_resolved = false;
    progress.attempts.start_over();
    let mut warnings = Vec::from_iter(window::notice_dropped_input(draft, &rules.window));
    match last_call {
        None => draft.end_turn(Ending::Completed),
        Some(call) if is_cut_off => {
            draft.advance_tool(&call.id, review::did_not_run(CUT_OFF));
            warnings.push(Warning::CallCutOff { tool: call.name });
        }
        Some(_) => {}
    }
    Ok(warnings)
}

/// Completes the turn with a placeholder reply, as some providers refuse input directly after a result.
pub(crate) fn complete_with_results(draft: &mut Draft) {
    draft.stage(Entry::Context(Message::new(Origin::Filler, "…")));
    draft.end_turn(Ending::Completed);
}

/// The reply that a completed turn returns, given its `last` message. If a tool ended the turn, the text is
/// empty: text beside a tool call does not count as a reply.
pub(super) fn final_reply(turn: &TurnStart, last: Option<&Message>, truncated: bool) -> FinalReply {
    let reply = last.filter(|last| last.origin != Origin::Filler);
    FinalReply {
        turn: turn.id.clone(),
        text: reply.map(Message::text).unwrap_or_default().into_owned(),
        truncated: truncated && reply.is_some(),
        repeated: false,
        usage: Usage::default(),
    }
}

/// Records that the latest ordinary or summary call failed.
pub(crate) fn record_failure(draft: &mut Draft, error: &ModelError) {
    draft.fail_call(error);
    record_waste(draft, error.usage);
}

/// Records the token usage of failed attempts.
pub(crate) fn record_waste(draft: &mut Draft, usage: Option<Usage>) {
    if let Some(usage) = usage {
        draft.stage(Entry::Wasted(usage));
    }
}

/// Stages what a failed ordinary call reveals about the server, and returns whether to retry.
pub(crate) fn learn_from(
    draft: &mut Draft,
    error: &ModelError,
    rules: &CallRules,
    progress: &mut LocalTurnProgress,
) -> Option<Retry> {
    // The failed call's usage may have reached the agent's limit, so the resolvers must check it again.
    progress.is_resolved &= error.usage.is_none();
    let options = &draft.state().prompt.options;
    match error.kind {
        FailureKind::Overflow => {
            let attempts = &mut progress.attempts;
            let warning = window::learn_from_refusal(draft, error, &rules.window, attempts);
            Some(Retry { warning, ..Retry::default() })
        }
        FailureKind::RolesMustAlternate if !options.merge_user_messages => {
            let mut options = options.clone();
            options.merge_user_messages = true;
            draft.stage(Entry::Options(options.into()));
            Some(Retry::default())
        }
        _ if may_be_about_a_file(error) => {
            let shortened = window::without_untried_files(draft.state());
            (!shortened.is_empty()).then_some(Retry { warning: None, shortened })
        }
        _ => None,
    }
}

/// Whether an attachment may have caused the error. Some servers, such as llama.cpp, refuse images with 500.
fn may_be_about_a_file(ModelError { kind, status, .. }: &ModelError) -> bool {
    match kind {
        FailureKind::Rejected => *status != Some(404),
        FailureKind::Unavailable => *status == Some(500),
        FailureKind::Declined => true,
        _ => false,
    }
}

fn check_size(reply: &Message) -> Result<(), String> {
    let size = |part: &Part| match part {
        Part::Text(text) => text.len(),
        Part::ToolCall(call) => call.id.len() + call.name.len() + call.arguments.len(),
        Part::Reasoning { block, .. } => block.as_str().len(),
        _ => 0,
    };
    let over =
        |count, what, limit| format!("the reply has {count} {what}, over the limit of {limit}");
    match (reply.parts.iter().map(size).sum(), reply.tool_calls().count()) {
        (bytes, _) if bytes > REPLY_BYTES => Err(over(bytes, "bytes", REPLY_BYTES)),
        (_, calls) if calls > REPLY_TOOL_CALLS => Err(over(calls, "tool calls", REPLY_TOOL_CALLS)),
        _ => Ok(()),
    }
}

/// Removes the code fence that a model often puts around JSON when only prompt text asks for the JSON.
pub(crate) fn repair_text(reply: &mut Message, options: &CallOptions) {
    for part in reply.parts.iter_mut().filter(|_| options.reply_schema.is_some()) {
        if let Part::Text(text) = part
            && let Some(fenced) =
                text.trim().strip_prefix("```").and_then(|it| it.strip_suffix("```"))
            && let Some((_language, json)) = fenced.split_once('\n')
        {
            *text = json.trim().into();
        }
    }
}

/// Checks the reply against its schema, since some servers accept a schema and ignore it.
fn check_reply_schema(state: &State, text: &str) -> Result<(), String> {
    let Some(schema) = &state.prompt.options.reply_schema else { return Ok(()) };
    let checked = Schema::compile(schema.as_str()).and_then(|schema| schema.check(text));
    checked.map_err(|why| format!("the reply does not fit the schema that was asked for: {why}"))
}

/// Repairs tool calls that some servers send and others would refuse: calls with no arguments, and
/// calls whose ids are missing or repeated. Defaults are filled in here, so that history shows what ran.
fn repair_calls(reply: &mut Message, state: &State, tools: &Toolbox) {
    reply.parts.retain(|part| !matches!(part, Part::ToolResult { .. } | Part::Attachment(_)));
    if reply.tool_calls().next().is_none() {
        return;
    }
    let recent = state.history().iter().rev().take(RECENT_MESSAGES).flat_map(Message::tool_calls);
    let mut taken: HashSet<&str> = recent.map(|call| &*call.id).collect();
    let turn = state.turn.as_ref().map_or("", |turn| turn.start.id.as_str());
    for (index, part) in reply.parts.iter_mut().enumerate() {
        let Part::ToolCall(call) = part else { continue };
        tools.repair(call);
        if call.id.is_empty() || taken.contains(&*call.id) || state.pageable.contains(&call.id) {
            let place = [state.replies, index as u64].map(u64::to_le_bytes);
            let digest = Hasher::default().field(turn).field(place.as_flattened()).finish();
            call.id = format!("call_{digest:.24}");
        }
        taken.insert(&call.id);
    }
}

fn is_incomplete(call: &ToolCall) -> bool {
    serde_json::from_str::<IgnoredAny>(&call.arguments).is_err()
}
