//! The format of a scenario's file. Unknown keys are errors, so a typo cannot silently disable a check.

use std::collections::BTreeMap;

use eve_instr_model::{Caller, Channel, JsonText, SessionId, TenantId, Timestamp, ToolOutput};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

/// The largest value of `times`.
const MOST_REPEATS: usize = 10_000;

/// A scenario's file, as parsed.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Scenario {
    #[serde(default, rename = "about")]
    _about: String,
    #[serde(default)]
    pub(super) keep_prefix: bool,
    pub(super) max_tokens: Option<u64>,
    #[serde(default)]
    pub(super) live: bool,
    pub(super) now: Option<ScenarioTime>,
    pub(super) subagent: Option<String>,
    pub(super) tenant: Option<TenantId>,
    pub(super) model: Option<String>,
    pub(super) context_window: Option<u64>,
    #[serde(default)]
    pub(super) fetch: Vec<PinnedFetch>,
    #[serde(default, rename = "step")]
    pub(super) steps: Vec<Spanned<Step>>,
}

/// One `[[step]]` of a scenario.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Step {
    send: Option<String>,
    #[serde(default)]
    clear: bool,
    compact: Option<String>,
    #[serde(default)]
    restart: bool,
    #[serde(default)]
    cancel: bool,
    deploy: Option<de::IgnoredAny>,
    pub(super) session: Option<SessionId>,
    pub(super) caller: Option<ScenarioCaller>,
    #[serde(default)]
    pub(super) channel: Channel,
    pub(super) now: Option<ScenarioTime>,
    #[serde(default)]
    pub(super) fetch: Vec<PinnedFetch>,
    #[serde(default)]
    pub(super) recall: PinnedRecalls,
    pub(super) context_window: Option<u64>,
    #[serde(default)]
    pub(super) replies: Vec<ScriptedReply>,
    #[serde(default)]
    pub(super) fails: bool,
    #[serde(default)]
    pub(super) parks: bool,
    #[serde(default)]
    pub(super) contains: Vec<String>,
    #[serde(default)]
    pub(super) absent: Vec<String>,
}

/// The one thing that a step does.
#[derive(Clone, Copy)]
pub(super) enum StepAction<'a> {
    Send(&'a str),
    Clear,
    /// Compacts, with this text as the summary.
    Compact(&'a str),
    Restart,
    /// Ends a turn that an earlier step left parked.
    Cancel,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, such as { id = \"c-17\" }")]
pub(super) struct ScenarioCaller {
    id: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    authenticator: Option<String>,
    #[serde(default)]
    attributes: BTreeMap<String, Value>,
}

/// One scripted model reply: text, a tool call, both, several calls, or a failure.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ScriptedReply {
    pub(super) text: Option<String>,
    pub(super) status: Option<u16>,
    pub(super) times: Option<usize>,
    #[serde(default)]
    calls: Vec<ScriptedReply>,
    pub(super) tool: Option<String>,
    input: Option<Value>,
    pub(super) result: Option<Value>,
    full_output: Option<Value>,
    error: Option<String>,
    #[serde(default)]
    ends_turn: bool,
    #[serde(default)]
    pub(super) state: PinnedState,
    #[serde(default)]
    pub(super) live: bool,
    pub(super) approve: Option<bool>,
    pub(super) approver: Option<ScenarioCaller>,
    #[serde(default)]
    pub(super) note: String,
}

/// A pattern of requests, and the response that they get.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PinnedFetch {
    pub(super) url: String,
    pub(super) method: Option<String>,
    pub(super) status: Option<u16>,
    #[serde(default)]
    pub(super) headers: BTreeMap<String, String>,
    pub(super) body: Option<Value>,
}

/// What each memory recalls, by slot.
pub(super) type PinnedRecalls = BTreeMap<String, Vec<PinnedMemoryRecord>>;

/// A record that a memory slot recalls without asking its provider.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PinnedMemoryRecord {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) id: Option<String>,
    pub(super) text: String,
}

/// The values of the session's state that a tool would set, by name.
#[derive(Default)]
pub(super) struct PinnedState(pub(super) BTreeMap<String, JsonText>);

#[derive(Clone, Copy)]
pub(super) struct ScenarioTime(pub(super) Timestamp);

impl Scenario {
    pub(super) fn parse(text: &str) -> Result<Self, toml::de::Error> {
        let mut table = DeTable::parse(text)?;
        table.get_mut().iter_mut().for_each(|(_, value)| dates_to_text(value));
        Self::deserialize(toml::Deserializer::from(table))
    }
}

/// JSON has no dates, so a bare date or time stands for its text.
fn dates_to_text(value: &mut Spanned<DeValue<'_>>) {
    match value.get_mut() {
        DeValue::Table(table) => table.iter_mut().for_each(|(_, value)| dates_to_text(value)),
        DeValue::Array(items) => items.iter_mut().for_each(dates_to_text),
        DeValue::Datetime(time) => *value.get_mut() = DeValue::String(time.to_string().into()),
        _ => {}
    }
}

impl Step {
    /// The step's action, or why the step is invalid.
    pub(super) fn action(&self) -> Result<StepAction<'_>, &'static str> {
        if self.deploy.is_some() {
            return Err("a prompt test plays the agent as it stands, so it has no `deploy`; \
                `eve-instr diff` shows what an edit does to a session");
        }
        let actions = [
            self.send.as_deref().map(StepAction::Send),
            self.clear.then_some(StepAction::Clear),
            self.compact.as_deref().map(StepAction::Compact),
            self.restart.then_some(StepAction::Restart),
            self.cancel.then_some(StepAction::Cancel),
        ];
        let [action] = Vec::from_iter(actions.into_iter().flatten())[..] else {
            return Err(
                "a step needs exactly one of `send`, `clear`, `compact`, `restart` and `cancel`",
            );
        };
        let has_checks = !(self.contains.is_empty() && self.absent.is_empty());
        if self.send.is_none() && (has_checks || self.parks || !self.replies.is_empty()) {
            return Err(
                "`replies`, `parks`, `contains` and `absent` belong to a step that has `send`",
            );
        }
        if self.parks && self.fails {
            return Err("a turn `parks` or `fails`, and not both");
        }
        self.replies.iter().try_for_each(ScriptedReply::check)?;
        Ok(action)
    }
}

impl ScriptedReply {
    /// The reply's tool calls, each of which has a `tool`.
    pub(super) fn calls(&self) -> &[Self] {
        if self.tool.is_some() { std::slice::from_ref(self) } else { &self.calls }
    }

    pub(super) fn arguments(&self) -> String {
        self.input.as_ref().map_or("{}".into(), as_text)
    }

    /// The pinned output, which replaces running the tool.
    pub(super) fn output(&self) -> Option<ToolOutput> {
        match &self.error {
            Some(error) => Some(ToolOutput::error(error.as_str())),
            None => {
                let mut output = ToolOutput::ok(as_text(self.result.as_ref()?));
                output.ends_turn = self.ends_turn;
                output.full_output = self.full_output.as_ref().map(as_json);
                Some(output)
            }
        }
    }

    fn check(&self) -> Result<(), &'static str> {
        let says_something = self.text.is_some() || !self.calls().is_empty();
        // A stray `ends_turn`, `approver` or `note` is ignored, since scenarios in format 2 may have one.
        let describes_a_call = self.input.is_some()
            || self.output().is_some()
            || self.approve.is_some()
            || self.live
            || !self.state.0.is_empty();
        let is_a_lone_call =
            |call: &Self| call.tool.is_some() && call.text.is_none() && call.times.is_none();
        if says_something == self.status.is_some() {
            Err("a reply needs `text`, `tool` or `calls`, or else a `status` alone")
        } else if describes_a_call && self.tool.is_none() {
            Err("`input`, `result`, `error`, `state`, `live` and `approve` belong beside a `tool`")
        } else if !self.state.0.is_empty() && self.output().is_none() {
            Err("`state` belongs beside a `result` or an `error`")
        } else if self.full_output.is_some() && self.result.is_none() {
            Err("`full_output` belongs beside a `result`")
        } else if self.result.is_some() && self.error.is_some() {
            Err("a call has a `result` or an `error`, and not both")
        } else if self.tool.is_some() && !self.calls.is_empty() {
            Err("a reply has one `tool` or several `calls`, and not both")
        } else if !self.calls.iter().all(is_a_lone_call) {
            Err("each of `calls` needs a `tool`, and has no `text` or `times`")
        } else if self.times.is_some_and(|times| !(1..=MOST_REPEATS).contains(&times)) {
            Err("`times` must be from 1 to 10000")
        } else {
            self.calls.iter().try_for_each(Self::check)
        }
    }
}

impl ScenarioCaller {
    pub(super) fn caller(&self) -> Caller {
        let Self { id, kind, authenticator, attributes } = self.clone();
        let usual = Caller::new(id);
        Caller {
            principal_type: kind.unwrap_or(usual.principal_type),
            authenticator: authenticator.unwrap_or(usual.authenticator),
            principal_id: usual.principal_id,
            attributes,
        }
    }
}

impl<'de> Deserialize<'de> for PinnedState {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let values = serde_json::from_str(&as_text(&Value::deserialize(deserializer)?));
        values
            .map(Self)
            .map_err(|_| de::Error::custom("give a table, or a JSON object in a string"))
    }
}

impl<'de> Deserialize<'de> for ScenarioTime {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = as_text(&Value::deserialize(deserializer)?);
        match text.parse::<jiff::Timestamp>().map(|time| time.as_millisecond()) {
            Ok(milliseconds @ 0..) => Ok(Self(Timestamp(milliseconds))),
            _ => Err(de::Error::custom(
                "give a time from 1970 on with its offset, such as 2026-03-01T09:00:00Z",
            )),
        }
    }
}

/// Reads a string as JSON if it is JSON, since TOML has no null. Any other value stands for itself.
fn as_json(value: &Value) -> JsonText {
    JsonText::parse(as_text(value)).unwrap_or_else(|_| value.clone().into())
}

/// Returns a string unchanged, and serializes any other value as JSON.
pub(super) fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
