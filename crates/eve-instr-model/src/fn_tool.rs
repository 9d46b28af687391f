//! Tools written as Rust closures.

use std::{any::Any, fmt, future::ready, pin::Pin, sync::Arc};

use async_trait::async_trait;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Approval, ApprovalPolicy, BoxError, Context, Decision, Permission, Tool, ToolCall, ToolOutput,
    ToolSpec,
};

type ToolFuture<T> = Pin<Box<dyn Future<Output = Result<T, BoxError>> + Send>>;
type ToolClosure<Given, T> = Box<dyn Fn(Given, Context) -> ToolFuture<T> + Send + Sync>;

/// A [`Tool`] made of an async closure with typed input and output.
///
/// The runtime checks the input against the schema, and fills in its defaults, before the policy or
/// the closure sees it. [`Context::call_id`] gives the call's id.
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
    run: ToolClosure<Input, ToolOutput>,
    policy: Option<ToolClosure<Input, Approval>>,
    response: Option<ToolClosure<(Input, Decision), Permission>>,
    ends_turn: bool,
}

impl<Input: DeserializeOwned + 'static> FnTool<Input> {
    /// A tool that needs no approval. A [`ToolOutput`] or a string is sent as it is, and any other
    /// result as JSON.
    pub fn new<F, Fut, T>(spec: ToolSpec, run: F) -> Self
    where
        F: FnOnce(Input, Context) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<T, BoxError>> + Send + 'static,
        T: Serialize + 'static,
    {
        let run = move |input, ctx| -> ToolFuture<ToolOutput> {
            let running = run.clone()(input, ctx);
            Box::pin(async move {
                let result = running.await?;
                if let Some(output) = (&result as &dyn Any).downcast_ref::<ToolOutput>() {
                    return Ok(output.clone());
                }
                let json = serde_json::to_string(&result)?;
                Ok(ToolOutput::ok(serde_json::from_str::<String>(&json).unwrap_or(json)))
            })
        };
        Self { spec, run: Box::new(run), policy: None, response: None, ends_turn: false }
    }

    /// Like [`new`](Self::new), with the schema that schemars derives from the input's type.
    #[cfg(feature = "schemars")]
    pub fn typed<F, Fut, T>(name: impl Into<String>, description: impl Into<String>, run: F) -> Self
    where
        Input: schemars::JsonSchema,
        F: FnOnce(Input, Context) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<T, BoxError>> + Send + 'static,
        T: Serialize + 'static,
    {
        // Not every provider follows `$ref`, so only a recursive type keeps one.
        let settings = schemars::generate::SchemaSettings::draft2020_12()
            .with(|it| (it.inline_subschemas, it.meta_schema) = (true, None));
        let mut schema = settings.into_generator().into_root_schema_for::<Input>();
        // The Rust type's name means nothing to a model.
        schema.remove("title");
        Self::new(ToolSpec::new(name, description, schema.to_value()), run)
    }

    /// Makes each successful call end the turn, and says so in the tool's description. To decide per call,
    /// return an output marked with [`ending_turn`](ToolOutput::ending_turn).
    #[must_use]
    pub fn ends_turn(self) -> Self {
        Self { spec: self.spec.noting_that_it_ends_turns(), ends_turn: true, ..self }
    }

    /// Wraps the tool in an `Arc`, for the [`Tools`](crate::Tools) list that a resolver returns.
    pub fn shared(self) -> Arc<dyn Tool> {
        Arc::new(self)
    }

    /// Sets the policy that says, call by call, whether someone must approve.
    #[must_use]
    pub fn approval(
        self,
        policy: impl Fn(&Input, &Context) -> Approval + Send + Sync + 'static,
    ) -> Self {
        let policy =
            move |input, ctx| -> ToolFuture<_> { Box::pin(ready(Ok(policy(&input, &ctx)))) };
        Self { policy: Some(Box::new(policy)), ..self }
    }

    /// Like [`approval`](Self::approval), for a policy that must wait for something, or may fail.
    #[must_use]
    pub fn async_approval<F, Fut>(self, policy: F) -> Self
    where
        F: FnOnce(Input, Context) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<Approval, BoxError>> + Send + 'static,
    {
        let policy = move |input, ctx| -> ToolFuture<_> { Box::pin(policy.clone()(input, ctx)) };
        Self { policy: Some(Box::new(policy)), ..self }
    }

    /// Sets the policy that says who may approve or deny a call.
    #[must_use]
    pub fn response<F, Fut>(self, policy: F) -> Self
    where
        F: FnOnce(Input, Decision, Context) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<Permission, BoxError>> + Send + 'static,
    {
        let policy = move |(input, decision), ctx| -> ToolFuture<_> {
            Box::pin(policy.clone()(input, decision, ctx))
        };
        Self { response: Some(Box::new(policy)), ..self }
    }

    fn input(call: &ToolCall) -> Result<Input, String> {
        serde_json::from_str(&call.arguments).map_err(|error| format!("invalid input: {error}"))
    }
}

#[async_trait]
impl<Input: DeserializeOwned + 'static> ApprovalPolicy for FnTool<Input> {
    async fn approval(&self, call: &ToolCall, ctx: Context) -> Result<Approval, BoxError> {
        let Some(policy) = &self.policy else { return Ok(Approval::NotNeeded) };
        let running = match Self::input(call) {
            Ok(input) => policy(input, ctx),
            // A call with invalid input cannot run, so deny it without asking for approval.
            Err(why) => return Ok(Approval::Denied(why)),
        };
        running.await
    }
}

#[async_trait]
impl<Input: DeserializeOwned + 'static> Tool for FnTool<Input> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn policy(&self) -> Option<&dyn ApprovalPolicy> {
        self.policy.is_some().then_some(self)
    }

    async fn response(
        &self,
        call: &ToolCall,
        decision: &Decision,
        ctx: Context,
    ) -> Result<Permission, BoxError> {
        let Some(policy) = &self.response else { return Ok(Permission::Allowed) };
        let running = policy((Self::input(call)?, decision.clone()), ctx);
        running.await
    }

    async fn call(&self, call: &ToolCall, ctx: Context) -> Result<ToolOutput, BoxError> {
        let running = (self.run)(Self::input(call)?, ctx);
        let mut output = running.await?;
        output.ends_turn |= self.ends_turn;
        Ok(output)
    }
}

impl<Input> fmt::Debug for FnTool<Input> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("FnTool").field("spec", &self.spec).finish_non_exhaustive()
    }
}
