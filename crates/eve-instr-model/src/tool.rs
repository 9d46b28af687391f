//! The contract for tools.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{AgentError, BoxError, Caller, Context, JsonText, Source, ToolCall, ToolOutput};

const ENDS_TURN_NOTE: &str = "\n\nA successful call ends your turn, so call it alone and write no \
    reply with it. If it fails, you get the error and can go on.";

/// A tool as it is offered to a model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolSpec {
    /// The name by which the model calls the tool.
    pub name: String,
    /// Tells the model what the tool does.
    pub description: String,
    /// A JSON Schema for its input.
    pub input_schema: JsonText,
    /// Stands for the tool's code, and is not sent. If it changes, a waiting call is not approved.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// Whether it is left out of prompts, for the model to find with `eve__search`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deferred: bool,
    /// For a dynamic tool, what offered it. A runtime sets it, and it is not sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

impl ToolSpec {
    /// A tool with no version.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        input_schema: impl Into<JsonText>,
    ) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            input_schema: input_schema.into(),
            version: String::new(),
            deferred: false,
            source: None,
        }
    }

    /// Whether `name` is kept for the runtime's own tools, such as `eve__skill`.
    pub fn is_reserved(name: &str) -> bool {
        name.starts_with("eve__")
    }

    /// Leaves the tool out of prompts, for the model to find with `eve__search`.
    #[must_use]
    pub fn deferred(self) -> Self {
        Self { deferred: true, ..self }
    }

    /// Tells the model that a successful call ends its turn, for a tool whose output is always
    /// [`ending_turn`](ToolOutput::ending_turn).
    #[must_use]
    pub fn noting_that_it_ends_turns(mut self) -> Self {
        self.description += ENDS_TURN_NOTE;
        self
    }

    /// The description without the note of [`Self::noting_that_it_ends_turns`], if it has that note.
    pub fn description_before_note(&self) -> Option<&str> {
        self.description.strip_suffix(ENDS_TURN_NOTE)
    }

    /// Whether this describes the same tool as `offered`. A version covers the code that makes the
    /// schema, so the schema is then left out: another release may write it differently.
    pub fn is_same_tool_as(&self, offered: &Self) -> bool {
        (&self.name, &self.description, &self.version)
            == (&offered.name, &offered.description, &offered.version)
            && (!self.version.is_empty() || self.input_schema == offered.input_schema)
    }

    /// Checks the name.
    pub fn validate(&self) -> Result<(), AgentError> {
        AgentError::check_name("tool", &self.name)
    }
}

/// What must happen before a call may run.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    /// The call may run without approval.
    NotNeeded,
    /// Someone must approve this call.
    Ask,
    /// Someone must approve it, unless they have approved this tool in this session.
    AskOnce,
    /// The call never runs, and the model is given this reason.
    Denied(String),
}

/// A policy for every call of an agent's tools. It can add to a tool's own policy, and never relax it.
#[async_trait]
pub trait ApprovalPolicy: Send + Sync + 'static {
    /// Whether `call` may run, by the rules of [`Tool::approval`].
    async fn approval(&self, call: &ToolCall, ctx: Context) -> Result<Approval, BoxError>;

    /// False if the policy was absent in the build, and is asked only in case it is set where it
    /// runs. Only reports read this.
    fn is_set(&self) -> bool {
        true
    }
}

/// The same answer for every call.
#[async_trait]
impl ApprovalPolicy for Approval {
    async fn approval(&self, _: &ToolCall, _: Context) -> Result<Approval, BoxError> {
        Ok(self.clone())
    }
}

/// Someone's answer to a call that waits for approval.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decision {
    /// Whether the call may run.
    pub approved: bool,
    /// The caller who approved or denied the call.
    pub by: Caller,
}

impl Decision {
    /// An approval or a denial by `by`.
    pub fn new(approved: bool, by: Caller) -> Self {
        Self { approved, by }
    }
}

/// Whether a [`Decision`] counts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Permission {
    /// The decision settles the approval request.
    Allowed,
    /// The request stays open, and whoever answered is given this reason.
    Rejected(String),
}

/// Something that a model can run.
///
/// Its methods see only arguments that fit the schema, with defaults filled in.
#[async_trait]
pub trait Tool: Send + Sync + 'static {
    /// The tool's name, description and schema, as offered to the model.
    fn spec(&self) -> &ToolSpec;

    /// Whether its own code checks arguments and fills in defaults, as a zod schema does. The
    /// runtime then only checks that they are JSON.
    fn checks_input(&self) -> bool {
        false
    }

    /// Whether its schema is known to be valid, as when a build has checked it. The runtime checks
    /// any other schema before it offers the tool.
    fn has_valid_schema(&self) -> bool {
        self.checks_input()
    }

    /// Whether it is still the tool that was `offered`. A call to one that is not is refused.
    fn is_same_as(&self, offered: &ToolSpec) -> bool {
        self.spec().is_same_tool_as(offered)
    }

    /// Whether a tool that was made for a session or a turn can no longer run, as when its script engine has
    /// been stopped. Its resolver is then asked again before the next call.
    fn is_lost(&self) -> bool {
        false
    }

    /// Whether [`approval`](Self::approval) can ever ask. Only reports read this, to tell which tools can
    /// have parked calls.
    fn has_approval(&self) -> bool {
        true
    }

    /// Whether `call` may run. It is asked again once someone has approved, and then only a denial
    /// or an error stops the call. Before that, an error counts as [`Approval::Ask`].
    async fn approval(&self, _call: &ToolCall, _ctx: Context) -> Result<Approval, BoxError> {
        Ok(Approval::NotNeeded)
    }

    /// `call` with the arguments that the tool would run on, which the agent's [`ApprovalPolicy`] is
    /// given, or else why they are invalid. Only a tool that [checks its input](Self::checks_input)
    /// needs this.
    async fn parsed(
        &self,
        call: &ToolCall,
        _ctx: Context,
    ) -> Result<Result<ToolCall, String>, BoxError> {
        Ok(Ok(call.clone()))
    }

    /// Whether `decision` comes from someone who may make it. After an error the request stays open.
    async fn response(
        &self,
        _call: &ToolCall,
        _decision: &Decision,
        _ctx: Context,
    ) -> Result<Permission, BoxError> {
        Ok(Permission::Allowed)
    }

    /// Runs. Of an error the model is given the top message, and the program the whole chain.
    async fn call(&self, call: &ToolCall, ctx: Context) -> Result<ToolOutput, BoxError>;
}
