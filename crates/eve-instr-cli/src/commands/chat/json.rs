//! `chat --json`: one JSON object a line, both ways, for a program in any language.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use eve_instr_model::{Caller, DeliveryId, JsonText, SessionId, ToolOutput};
use eve_instr_runtime::{Answer, Outcome, RunningTurn, Session, TurnEvent, Warning};
use futures_util::StreamExt;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::state::Chat;
use crate::{
    args,
    commands::approvals,
    exit,
    ui::{self, text},
};

const EARLIER_TURN: &str =
    "nothing was sent, since an earlier turn is parked; answer its calls first";
const KINDS: &str = "a line needs one of `text`, `approve`, `result` and `resume`";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    /// Replaces the command's session for this request only.
    session: Option<SessionId>,
    /// `null` means no caller. An absent field means the caller that `--caller` gave.
    #[serde(default, deserialize_with = "given")]
    caller: Option<Option<String>>,
    #[serde(default)]
    attributes: BTreeMap<String, Value>,
    text: Option<String>,
    delivery_id: Option<DeliveryId>,
    approve: Option<bool>,
    #[serde(default)]
    accept_changed: bool,
    call: Option<String>,
    note: Option<String>,
    result: Option<String>,
    #[serde(default)]
    is_error: bool,
    #[serde(default)]
    resume: bool,
}

fn given<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(value).map(Some)
}

/// Prints one event.
pub(super) fn emit(kind: &str, session: Option<&SessionId>, mut fields: Value) -> Result<()> {
    fields["type"] = json!(kind);
    if let Some(session) = session {
        fields["session"] = json!(session);
    }
    // The escapes of `escape_for_terminal` are JSON's own, so the value stays the same.
    Ok(ui::print(&text::escape_for_terminal(&JsonText::line(&fields)?))?)
}

/// The fields of an `error` event. A request that is refused because an earlier turn is parked gets
/// an `error` too, since a `parked` event would seem to be about the request's own turn.
pub(super) fn failure(error: &anyhow::Error) -> Value {
    let mut report = exit::as_json(error);
    match report.get("parked") {
        Some(calls) => json!({ "message": EARLIER_TURN, "calls": calls }),
        None => report["error"].take(),
    }
}

/// Answers one line with events, of which the last is `reply`, `parked` or `error`.
pub(super) async fn answer(chat: &Chat<'_>, line: &str) -> Result<()> {
    let request = serde_json::from_str::<Request>(line);
    let request = match request.context("the line is not a request, such as {\"text\": \"Hi\"}") {
        Ok(request) => request,
        Err(error) => return emit("error", None, failure(&error)),
    };
    let session = match &request.session {
        Some(id) => chat.project.session(&chat.runtime, id.clone()),
        None => chat.session.clone(),
    };
    let answered = async { stream(chat, &session, start(chat, &session, request).await?).await };
    answered.await.or_else(|error| emit("error", Some(session.id()), failure(&error)))
}

async fn start(chat: &Chat<'_>, session: &Session, request: Request) -> Result<RunningTurn> {
    let Request { caller, attributes, text, delivery_id, approve, call, note, result, .. } =
        request;
    let mut sender = chat.sender.for_request(session.id() == chat.session.id());
    match caller {
        Some(Some(id)) => {
            let id = args::caller_id(&id).map_err(anyhow::Error::msg)?;
            sender.caller = Some(Caller { attributes, ..args::caller(Some(&id)) });
        }
        _ if !attributes.is_empty() => bail!("`attributes` need a `caller`"),
        Some(None) => sender.caller = None,
        None => {}
    }
    Ok(match (text, approve, result, request.resume) {
        (Some(text), None, None, false) => session.send(match delivery_id {
            Some(id) => sender.delivery(&text).id(id),
            None => sender.delivery(&text),
        }),
        (None, Some(approve), None, false) => {
            let asked = approvals::to_decide(session, call.as_deref()).await?;
            let decide =
                |waiting| approvals::decide(waiting, approve, sender.decider(), note.clone());
            let session = if request.accept_changed { &session.accept_changed() } else { session };
            session.resume(asked.iter().map(decide).collect())
        }
        (None, None, Some(result), false) => {
            let call = call.context("a `result` needs the id of its `call`")?;
            let output =
                if request.is_error { ToolOutput::error(result) } else { ToolOutput::ok(result) };
            session.resume(vec![Answer::Result { call, output }])
        }
        (None, None, None, true) => session.resume(Vec::new()),
        _ => bail!(KINDS),
    })
}

async fn stream(chat: &Chat<'_>, session: &Session, mut turn: RunningTurn) -> Result<()> {
    let emit = |kind, fields| emit(kind, Some(session.id()), fields);
    let cancellation = turn.cancellation();
    let mut interrupt = std::pin::pin!(chat.project.shutdown().interruption());
    loop {
        let event = tokio::select! {
            event = turn.next() => event,
            () = &mut interrupt, if !cancellation.is_cancelled() => {
                cancellation.cancel();
                continue;
            }
        };
        for fault in chat.project.faults() {
            emit("warning", json!({ "message": fault.message }))?;
        }
        let Some(event) = event else { break };
        if let Some((kind, fields)) = describe(event) {
            emit(kind, fields)?;
        }
    }
    match turn.metered().await {
        (Ok(Outcome::Replied(reply)), _) => emit("reply", json!(reply)),
        (Ok(Outcome::Parked(calls)), usage) => {
            emit("parked", json!({ "calls": calls, "usage": usage }))
        }
        (Err(error), usage) => {
            let mut fields = failure(&error.into());
            fields["usage"] = json!(usage);
            emit("error", fields)
        }
    }
}

fn describe(event: TurnEvent) -> Option<(&'static str, Value)> {
    Some(match event {
        TurnEvent::Text(text) => ("text", json!({ "text": text })),
        TurnEvent::Usage(usage) => ("usage", json!(usage)),
        TurnEvent::ToolCalled(call) => ("tool_call", json!({ "call": call })),
        TurnEvent::ToolFinished(call, output) => (
            "tool_result",
            json!({ "call": call, "text": output.text, "is_error": output.is_error }),
        ),
        TurnEvent::Compacted(compaction) => ("compacted", json!(compaction)),
        TurnEvent::Warning(Warning::CaptureFailed { .. }) => return None,
        TurnEvent::Warning(warning) => ("warning", json!({ "message": warning.to_string() })),
        _ => return None,
    })
}
