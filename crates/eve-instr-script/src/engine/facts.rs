//! The session data that code reads, in eve's shapes. Each part is encoded only when it is read.

use std::{
    collections::BTreeMap,
    ops::Range,
    time::{Duration, Instant},
};

use eve_instr_model::{
    BoxError, Caller, Context, JsonText, Message, MessageRole, Origin, Part, SessionId, Skill,
    TenantId, View, host::Evaluation,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::blocking::block_on;

/// The timeout for reading a view's large tool results from the store.
const READ_LIMIT: Duration = Duration::from_secs(60);

/// One field of the session data. `js/messages.d.ts` gives the type of each.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum SessionFact {
    /// The session's id, tenant, callers and predecessor.
    Session,
    Channel,
    TurnId,
    Input,
    Now,
    Model,
    Messages,
    /// The latest turns, their tool calls, and the session's token usage.
    View,
    Approver,
    /// The tools that someone has approved in the session.
    ApprovedTools,
    /// The secrets that came with the turn.
    Secrets,
}

/// The session data of one job.
#[derive(Debug, Clone)]
pub(crate) struct SessionFacts {
    pub(super) context: Context,
    /// The caller's Tokio runtime, which the store may need.
    pub(super) runtime: Option<Handle>,
}

impl SessionFacts {
    pub(crate) fn encode(&self, fact: SessionFact) -> Result<String, BoxError> {
        let context = &self.context;
        match fact {
            SessionFact::Session => to_json(Session {
                id: context.session_id(),
                tenant: context.tenant(),
                auth: Auth { current: context.caller(), initiator: context.initiator() },
                predecessor: context.predecessor().map(|session_id| Predecessor { session_id }),
            }),
            SessionFact::Channel => to_json(context.channel()),
            SessionFact::TurnId => to_json(context.turn_id()),
            SessionFact::Input => to_json(context.input()),
            SessionFact::Now => to_json(context.now()),
            SessionFact::Model => to_json(context.model_id()),
            SessionFact::Messages => self.messages(0..self.message_count()),
            SessionFact::View => to_json(super::view::encode(&self.whole_view()?)),
            SessionFact::Secrets => {
                to_json(BTreeMap::from_iter(Evaluation::of(context).facts.secrets.iter()))
            }
            SessionFact::Approver => to_json(context.approver()),
            SessionFact::ApprovedTools => to_json(context.approved_tools().collect::<Vec<_>>()),
        }
    }

    /// The view, with its large results read from the store. This blocks, since `ctx.view` is synchronous.
    fn whole_view(&self) -> Result<View, BoxError> {
        let _entered = self.runtime.as_ref().map(Handle::enter);
        let reading =
            Evaluation::of(&self.context).facts.sessions.fill_in(self.context.view().clone());
        let view = block_on(reading, Some(Instant::now() + READ_LIMIT));
        view.ok_or("the store did not give the results in `ctx.view` in time")?
    }

    pub(crate) fn message_count(&self) -> usize {
        self.context.messages().len()
    }

    /// The messages of history in `range`, as JSON.
    pub(crate) fn messages(&self, range: Range<usize>) -> Result<String, BoxError> {
        let messages = range.map_while(|index| self.context.messages().get(index));
        to_json(messages.map(model_message).collect::<Vec<_>>())
    }
}

pub(super) fn to_json(value: impl Serialize) -> Result<String, BoxError> {
    Ok(serde_json::to_string(&value)?)
}

/// Returns `{ owner, json }` for the state `name`. `json` may be null. `owner` is unique among live sessions.
pub(super) fn read_state(context: &Context, name: &str) -> String {
    let owner =
        json!([context.tenant(), context.session_id(), Evaluation::of(context).step.state.id()]);
    let value = context.state(name);
    json!({ "owner": owner, "json": value.as_ref().map(JsonText::as_str) }).to_string()
}

/// The text of one of a skill's files, as JSON.
pub(super) fn skill_file(context: &Context, name: &str, path: &str) -> Result<String, BoxError> {
    let skill = context.skill(name).ok_or_else(|| format!("there is no skill `{name}`"))?;
    let Some(path) = Skill::supporting_path(path) else { return to_json(&skill.content) };
    to_json(&skill.text_of(path)?)
}

#[derive(Serialize)]
struct Session<'a> {
    id: &'a SessionId,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<&'a TenantId>,
    auth: Auth<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    predecessor: Option<Predecessor<'a>>,
}

#[derive(Serialize)]
struct Auth<'a> {
    current: Option<&'a Caller>,
    initiator: Option<&'a Caller>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Predecessor<'a> {
    session_id: &'a SessionId,
}

/// A message in the AI SDK's format. Content is a string unless there are files, tool calls or results.
fn model_message(message: &Message) -> Value {
    let role = message.role();
    let has_parts = message.tool_calls().next().is_some() || message.attachments().next().is_some();
    if role != MessageRole::Tool && !has_parts {
        return json!({ "role": role, "content": message.text() });
    }
    let tool = match &message.origin {
        Origin::Tool { name } => name.as_str(),
        _ => "",
    };
    let parts = message.parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(json!({ "type": "text", "text": text })),
        Part::Attachment(file) => Some(json!({
            "type": "file", "mediaType": file.media_type(), "filename": file.name(),
            "data": file.base64(),
        })),
        Part::ToolCall(call) => {
            let input = serde_json::from_str(&call.arguments).unwrap_or(json!(call.arguments));
            Some(json!({
                "type": "tool-call", "toolCallId": call.id, "toolName": call.name, "input": input,
            }))
        }
        Part::ToolResult { call, output } => {
            let kind = if output.is_error { "error-text" } else { "text" };
            let output = json!({ "type": kind, "value": output.text });
            Some(json!({
                "type": "tool-result", "toolCallId": call, "toolName": tool, "output": output,
            }))
        }
        _ => None,
    });
    json!({ "role": role, "content": parts.collect::<Vec<_>>() })
}
