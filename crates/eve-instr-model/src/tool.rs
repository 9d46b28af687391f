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
    /// Identifies the tool's code, and is not sent. If the version changes, a parked call is not approved.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// Whether the tool is left out of prompts, for the model to find with `eve__search`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deferred: bool,
    /// For a dynamic tool, the source that offered it. Set by the runtime, and not sent to the model.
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

    /// Whether `name` is reserved for the runtime's own tools, such as `eve__skill`.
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

    /// Whether this describes the same tool as `offered`. If there is a version, schemas are not compared:
    /// the version covers the code that generates the schema, and another release may format it differently.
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
    /// Someone must approve the call, unless this tool was already approved in this session.
    AskOnce,
    /// The call never runs, and the model is given this reason.
    Denied(String),
}

/// Decides which calls wait for approval, for one tool or for all of an agent's. The strictest answer counts.
#[async_trait]
pub trait ApprovalPolicy: Send + Sync + 'static {
    /// Whether `call` may run. An error counts as [`Approval::Ask`]. The runtime calls this method again
    /// after someone approves, and then only a denial or an error stops the call.
    async fn approval(&self, call: &ToolCall, ctx: Context) -> Result<Approval, BoxError>;

    /// Whether the policy existed at build time. A policy that did not is still called, in case it is defined
    /// in the environment where the agent runs. Only reports read this.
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

/// Whether a [`Decision`] is accepted from the caller who made it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Permission {
    /// The decision settles the approval request.
    Allowed,
    /// The request stays open, and whoever answered is given this reason.
    Rejected(String),
}

/// Something that a model can run.
///
/// The tool's methods receive only arguments that match the schema, with defaults filled in.
#[async_trait]
pub trait Tool: Send + Sync + 'static {
    /// The tool's name, description and schema, as offered to the model.
    fn spec(&self) -> &ToolSpec;

    /// Whether the tool validates its own arguments and fills in defaults, as a zod schema does. The runtime
    /// then only checks that the arguments are JSON.
    fn checks_input(&self) -> bool {
        false
    }

    /// Whether the tool's schema is known to be valid, as when a build has checked it. If not, the runtime
    /// validates the schema before offering the tool.
    fn has_valid_schema(&self) -> bool {
        self.checks_input()
    }

    /// Whether this is still the tool that was `offered` to the model. If not, the call is refused.
    fn is_same_as(&self, offered: &ToolSpec) -> bool {
        self.spec().is_same_tool_as(offered)
    }

    /// Whether this session- or turn-scoped tool can no longer run, as when its script engine has been
    /// stopped. The tool's resolver then runs again before the next call.
    fn is_lost(&self) -> bool {
        false
    }

    /// The tool's own approval policy, which is asked before the agent's. The default is none.
    fn policy(&self) -> Option<&dyn ApprovalPolicy> {
        None
    }

    /// Returns `call` with its arguments as the tool would parse them, or why the arguments are invalid. The
    /// agent's [`ApprovalPolicy`] receives the parsed call. Only a tool that [checks its
    /// input](Self::checks_input) needs to implement this.
    async fn parsed(
        &self,
        call: &ToolCall,
        _ctx: Context,
    ) -> Result<Result<ToolCall, String>, BoxError> {
        Ok(Ok(call.clone()))
    }

    /// Whether `decision` comes from an authorized caller. After an error, the approval request stays open.
    async fn response(
        &self,
        _call: &ToolCall,
        _decision: &Decision,
        _ctx: Context,
    ) -> Result<Permission, BoxError> {
        Ok(Permission::Allowed)
    }

    /// Runs the tool. On error, the model gets the top-level message, and the program gets the whole chain.
    async fn call(&self, call: &ToolCall, ctx: Context) -> Result<ToolOutput, BoxError>;
}
