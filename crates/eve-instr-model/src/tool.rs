//! The contract for tools, and tools written as Rust closures.

use std::pin::Pin;

use async_trait::async_trait;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{AgentError, BoxError, Context, JsonText, ToolCall};

/// A tool as it is offered to a model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolSpec {
    /// What the model calls it.
    pub name: String,
    /// What it does.
    pub description: String,
    /// A JSON Schema for its input.
    pub input_schema: JsonText,
    /// Stands for the tool's code, and is not sent. A waiting call is refused if it changes.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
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
        }
    }

    /// Checks the name.
    pub fn validate(&self) -> Result<(), AgentError> {
        AgentError::check_name("tool", &self.name)
    }
}

/// What must happen before a call may run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Approval {
    /// Nothing.
    NotNeeded,
    /// Someone must approve this call.
    Ask,
    /// Someone must approve it, unless they have approved this tool in this session.
    AskOnce,
    /// It never runs, and the model is given this reason.
    Denied(String),
}

/// Something that a model can run.
#[async_trait]
pub trait Tool: Send + Sync + 'static {
    /// How it is offered.
    fn spec(&self) -> &ToolSpec;

    /// Whether `call` may run. An error counts as [`Approval::Ask`].
    async fn approval(&self, _call: &ToolCall, _ctx: Context) -> Result<Approval, BoxError> {
        Ok(Approval::NotNeeded)
    }

    /// Checks the arguments and runs. An error becomes an error result for the model.
    async fn call(&self, call: &ToolCall, ctx: Context) -> Result<String, BoxError>;
}

type Output = Pin<Box<dyn Future<Output = Result<String, BoxError>> + Send>>;
type Policy<Input> = dyn Fn(&Input, &Context) -> Approval + Send + Sync;

/// A [`Tool`] made of an async closure with typed input and output.
///
/// ```
/// use eve_instr_model::{Approval, FnTool, ToolSpec};
///
/// #[derive(serde::Deserialize)]
/// struct Refund { cents: u32 }
///
/// let schema = serde_json::json!({ "type": "object", "properties": { "cents": { "type": "integer" } } });
/// let spec = ToolSpec::new("refund", "Refunds a payment.", schema);
/// let tool = FnTool::new(spec, async |refund: Refund, _ctx| Ok(format!("Sent {}.", refund.cents)))
///     .approval(|refund, _ctx| if refund.cents > 5000 { Approval::Ask } else { Approval::NotNeeded });
/// ```
pub struct FnTool<Input> {
    spec: ToolSpec,
    run: Box<dyn Fn(Input, Context) -> Output + Send + Sync>,
    policy: Option<Box<Policy<Input>>>,
}

impl<Input: DeserializeOwned + 'static> FnTool<Input> {
    /// A tool that needs no approval. A string result is sent as it is, anything else as JSON.
    pub fn new<F, Fut, T>(spec: ToolSpec, run: F) -> Self
    where
        F: FnOnce(Input, Context) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<T, BoxError>> + Send + 'static,
        T: Serialize,
    {
        let run = move |input, ctx| -> Output {
            let running = run.clone()(input, ctx);
            Box::pin(async move {
                let json = serde_json::to_string(&running.await?)?;
                Ok(serde_json::from_str::<String>(&json).unwrap_or(json))
            })
        };
        Self { spec, run: Box::new(run), policy: None }
    }

    /// Sets the policy that says, call by call, whether someone must approve.
    #[must_use]
    pub fn approval(
        self,
        policy: impl Fn(&Input, &Context) -> Approval + Send + Sync + 'static,
    ) -> Self {
        Self { policy: Some(Box::new(policy)), ..self }
    }

    fn input(call: &ToolCall) -> Result<Input, String> {
        serde_json::from_str(&call.arguments).map_err(|error| format!("invalid input: {error}"))
    }
}

#[async_trait]
impl<Input: DeserializeOwned + 'static> Tool for FnTool<Input> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn approval(&self, call: &ToolCall, ctx: Context) -> Result<Approval, BoxError> {
        let Some(policy) = &self.policy else { return Ok(Approval::NotNeeded) };
        // Nobody is asked about a call that cannot run.
        Ok(Self::input(call).map_or_else(Approval::Denied, |input| policy(&input, &ctx)))
    }

    async fn call(&self, call: &ToolCall, ctx: Context) -> Result<String, BoxError> {
        let running = (self.run)(Self::input(call)?, ctx);
        running.await
    }
}
