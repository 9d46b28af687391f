//! Writes a scenario that plays a stored session again.

use std::collections::HashMap;

use eve_instr_model::{
    Caller, Timestamp, ToolCall, ToolSpec,
    journal::{Ending, TurnStart},
};
use eve_instr_runtime::{
    CALL_TOOL, Error, PromptPart, RESULT_TOOL, Session, TranscriptEvent, TranscriptItem,
};
use serde::Serialize;
use toml::Value;

use super::conditions::{SessionConditions, TurnConditions};
use super::script::call_id;
use crate::replies::{TranscriptCall, TranscriptReply, note_reply};

const OPENING: &str = "# Recorded from a stored session, whose text it holds. Read it before you commit it.\n\
    # Gates such as `keep_prefix = true` and `max_tokens = 4000` go here.\n";
const UNFINISHED: &str = "(It had no result when it was recorded.)";

/// TOML keys and their rendered values, in output order.
type TomlFields = Vec<(&'static str, String)>;

#[derive(Default)]
struct RecordedStep {
    fields: TomlFields,
    replies: Vec<TranscriptReply>,
    ending: Option<Ending>,
}

/// Returns a scenario, as TOML, that plays the session again. It has the inputs, callers, times, replies,
/// tool results with the state that they set, approvals, recalled memories, clears and requested compactions,
/// and the tenant, model and window. A call that waits for approval is left waiting.
///
/// Images, PDFs and imported history are left out. So are resolvers' fetches, which sessions do not store.
pub async fn record(session: &Session) -> Result<String, Error> {
    let conditions = SessionConditions::of(session).await?;
    let mut steps = Vec::new();
    session.visit_transcript(|item| note(&mut steps, item, &conditions)).await?;
    renumber_paged_calls(&mut steps);
    let mut text = OPENING.to_owned();
    text.extend(session.tenant_id().map(|id| format!("tenant = {}\n", string(id.as_str()))));
    text.extend(conditions.model.map(|id| format!("model = {}\n", string(&id))));
    Ok(steps.iter().fold(text, |text, step| text + &step.to_toml()))
}

/// A scenario gives each call a new id, so a call that pages an earlier result must name that new id.
fn renumber_paged_calls(steps: &mut [RecordedStep]) {
    let replies = steps.iter_mut().flat_map(|step| &mut step.replies);
    let mut numbers = HashMap::new();
    for (number, TranscriptCall { call, .. }) in (1..).zip(replies.flat_map(|it| &mut it.calls)) {
        if call.name == RESULT_TOOL
            && let Ok(mut input) = serde_json::from_str::<serde_json::Value>(&call.arguments)
            && let Some(paged) = input["call"].as_str().and_then(|id| numbers.get(id))
        {
            input["call"] = call_id(*paged).into();
            call.arguments = input.to_string();
        }
        numbers.insert(call.id.clone(), number);
    }
}

fn note(steps: &mut Vec<RecordedStep>, item: TranscriptItem, conditions: &SessionConditions) {
    let TranscriptItem { turn, at, event, state, .. } = item;
    let control = |key, value| RecordedStep {
        fields: vec![(key, value)],
        replies: Vec::new(),
        ending: Some(Ending::Completed),
    };
    match (event, steps.last_mut()) {
        (TranscriptEvent::Input(start), _) => {
            steps.push(RecordedStep::sending(&start, at, conditions.turns.get(&turn)))
        }
        (TranscriptEvent::Cleared, _) => steps.push(control("clear", "true".into())),
        // Only a requested compaction is a step. The runtime repeats an automatic compaction by itself.
        (
            TranscriptEvent::Compacted { summary, .. },
            Some(RecordedStep { ending: Some(_), .. }),
        ) => {
            steps.push(control("compact", string(&summary)));
        }
        (TranscriptEvent::TurnEnded(ending), Some(step)) => step.ending = Some(ending),
        (TranscriptEvent::Resumed, Some(step)) => step.ending = None,
        (event, Some(step)) => note_reply(&mut step.replies, event, state),
        (_, None) => {}
    }
}

impl RecordedStep {
    fn sending(start: &TurnStart, at: Option<Timestamp>, met: Option<&TurnConditions>) -> Self {
        let input = PromptPart::text_of(&start.input, &start.attachments, []);
        let mut fields = vec![("send", string(&input))];
        if let Some(time) = at.and_then(|at| jiff::Timestamp::from_millisecond(at.0).ok()) {
            fields.push(("now", time.to_string()));
        }
        if let Some(caller) = &start.caller {
            fields.push(("caller", person(caller)));
        }
        if let Some(channel) = table(&start.channel) {
            fields.push(("channel", channel));
        }
        if let Some(TurnConditions { window, recalls }) = met {
            // TOML integers stop at `i64::MAX`.
            fields.extend(
                window.map(|tokens| ("context_window", tokens.min(i64::MAX as u64).to_string())),
            );
            fields.extend(table(recalls).map(|recalls| ("recall", recalls)));
        }
        Self { fields, ..Self::default() }
    }

    fn to_toml(&self) -> String {
        let mut fields = self.fields.clone();
        let mut replies: Vec<_> = self.replies.iter().map(TranscriptReply::to_toml).collect();
        let parks = self
            .replies
            .last()
            .is_some_and(|reply| reply.calls.iter().any(TranscriptCall::was_left_waiting));
        // Every kind of failure leaves the same history, so a status 500 stands in for all of them.
        let failed = !parks && self.ending.is_some_and(|ending| ending != Ending::Completed);
        if failed {
            replies.push("{ status = 500 }".into());
        }
        match &replies[..] {
            [] => {}
            [reply] => fields.push(("replies", format!("[{reply}]"))),
            _ => fields.push(("replies", format!("[\n  {},\n]", replies.join(",\n  ")))),
        }
        if failed {
            fields.push(("fails", "true".into()));
        }
        if parks {
            fields.push(("parks", "true".into()));
        }
        let is_cancelled = parks && self.ending == Some(Ending::Cancelled);
        let cancel = if is_cancelled { "\n[[step]]\ncancel = true\n" } else { "" };
        format!("\n[[step]]\n{}\n{cancel}", assignments(&fields).join("\n"))
    }
}

impl TranscriptReply {
    fn to_toml(&self) -> String {
        let mut fields = TomlFields::new();
        if !self.text.is_empty() || self.calls.is_empty() {
            fields.push(("text", string(&self.text)));
        }
        match &self.calls[..] {
            [] => {}
            [call] => fields.extend(call.fields()),
            calls => {
                let calls: Vec<_> = calls.iter().map(|call| inline(&call.fields())).collect();
                fields.push(("calls", format!("[{}]", calls.join(", "))));
            }
        }
        inline(&fields)
    }
}

impl TranscriptCall {
    fn fields(&self) -> TomlFields {
        let ToolCall { name, arguments, .. } = &self.call;
        let mut fields = vec![("tool", string(name)), ("input", input(arguments))];
        if let Some((approved, by, note)) = &self.decision {
            fields.extend([("approve", approved.to_string()), ("approver", person(by))]);
            fields.extend((!note.is_empty()).then(|| ("note", string(note))));
        }
        // Built-in tools need no pinned result, except `eve__tool`, which runs the agent's deferred tools.
        let is_ours = ToolSpec::is_reserved(name) && name != CALL_TOOL;
        if is_ours || self.was_left_waiting() || self.denial().is_some() {
            return fields;
        }
        match &self.output {
            Some(output) if output.is_error => fields.push(("error", string(&output.text))),
            Some(output) => {
                fields.push(("result", string(&output.text)));
                fields.extend(
                    output.full_output.iter().map(|it| ("full_output", string(it.as_str()))),
                );
                fields.extend(output.ends_turn.then(|| ("ends_turn", "true".into())));
            }
            None => fields.push(("error", string(UNFINISHED))),
        }
        // The state is written as a JSON string, which keeps nulls and the order of fields.
        if let (false, Ok(state)) = (self.state.is_empty(), serde_json::to_string(&self.state)) {
            fields.push(("state", string(&state)));
        }
        fields
    }
}

/// The arguments as a TOML table, or as a JSON string if a table would lose data, such as a null.
fn input(arguments: &str) -> String {
    let as_table = || {
        let json: serde_json::Value = serde_json::from_str(arguments).ok()?;
        let table = to_toml(json.clone()).filter(Value::is_table)?;
        (table.clone().try_into::<serde_json::Value>().ok()? == json).then(|| table.to_string())
    };
    as_table().unwrap_or_else(|| string(arguments))
}

fn person(caller: &Caller) -> String {
    let (usual, mut fields) = (Caller::new(""), vec![("id", string(&caller.principal_id))]);
    if caller.principal_type != usual.principal_type {
        fields.push(("type", string(&caller.principal_type)));
    }
    if caller.authenticator != usual.authenticator {
        fields.push(("authenticator", string(&caller.authenticator)));
    }
    fields.extend(table(&caller.attributes).map(|attributes| ("attributes", attributes)));
    inline(&fields)
}

/// `value` as an inline table, or `None` if the table is empty.
fn table(value: &impl Serialize) -> Option<String> {
    let table = to_toml(serde_json::to_value(value).ok()?)?;
    (!table.as_table()?.is_empty()).then(|| table.to_string())
}

/// Converts JSON to TOML. Nulls are dropped, since TOML has no null.
fn to_toml(json: serde_json::Value) -> Option<Value> {
    Some(match json {
        serde_json::Value::Array(items) => {
            Value::Array(items.into_iter().filter_map(to_toml).collect())
        }
        serde_json::Value::Object(fields) => Value::Table(
            fields.into_iter().filter_map(|(name, value)| Some((name, to_toml(value)?))).collect(),
        ),
        other => Value::try_from(other).ok()?,
    })
}

fn string(text: &str) -> String {
    Value::from(text).to_string()
}

fn inline(fields: &TomlFields) -> String {
    format!("{{ {} }}", assignments(fields).join(", "))
}

fn assignments(fields: &TomlFields) -> Vec<String> {
    fields.iter().map(|(key, value)| format!("{key} = {value}")).collect()
}
